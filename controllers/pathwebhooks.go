package controllers

import (
	"cmp"
	"context"
	"errors"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/pathhooks"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=poolwarden-paths,verbs=get;list;watch;patch

// pathWebhooksKey is the controller's only item of work.
var pathWebhooksKey = (&kinds.Kind{Name: "ValidatingWebhookConfiguration"}).Ref("", names.PathWebhookConfiguration)

// PathWebhooksReconciler keeps the second webhook configuration covering the namespaces that hold a serving path.
type PathWebhooksReconciler struct {
	Client    client.Client
	Clientset kubernetes.Interface
	Cache     *evidence.Cache
	// Namespace is the operator's own.
	Namespace string

	first, second toolscache.SharedInformer
	// lacks is what was last logged as missing.
	lacks string
}

// SetupWithManager adds the controller to a manager. It does not wait for its
// informers, because an operator that lacks the right to one must still run.
func (r *PathWebhooksReconciler) SetupWithManager(mgr manager.Manager) (err error) {
	watch := func(name string) toolscache.SharedInformer {
		informer := toolscache.NewSharedInformer(toolscache.NewListWatchFromClient(r.Clientset.AdmissionregistrationV1().RESTClient(),
			"validatingwebhookconfigurations", metav1.NamespaceAll, fields.OneTermEqualSelector("metadata.name", name)), &registrationv1.ValidatingWebhookConfiguration{}, 0)
		err = errors.Join(err, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			informer.RunWithContext(ctx)
			return nil
		})))
		return informer
	}
	r.first, r.second = watch(names.WebhookConfiguration), watch(names.PathWebhookConfiguration)
	return errors.Join(err, builder.TypedControllerManagedBy[kinds.Ref](mgr).Named("path-webhooks").
		WithOptions(options(mgr.GetLogger().WithValues("controller", "path-webhooks"), 1)).
		WatchesRawSource(changes{Group: r.Cache.Group, delay: statusDelay, subscribe: r.subscribe}).
		Complete(retryingStale(r)))
}

func (r *PathWebhooksReconciler) subscribe(enqueue func(kinds.Ref)) {
	wake := func(kinds.Ref) { enqueue(pathWebhooksKey) }
	r.Cache.OnUsageChange(wake)
	r.Cache.OnPathChange(wake, kinds.GatewayKind, kinds.ListenerSetKind)
	changed := func(any) { enqueue(pathWebhooksKey) }
	for _, informer := range []toolscache.SharedInformer{r.first, r.second} {
		// This fails only once the informer has stopped, when no change can follow.
		_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, after any) { changed(after) }})
	}
	enqueue(pathWebhooksKey)
}

// Reconcile fills in the configuration.
func (r *PathWebhooksReconciler) Reconcile(ctx context.Context, _ kinds.Ref) (reconcile.Result, error) {
	first, firstErr := r.get(ctx, r.first, names.WebhookConfiguration)
	second, secondErr := r.get(ctx, r.second, names.PathWebhookConfiguration)
	if err := cmp.Or(firstErr, secondErr); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		if r.lacks != err.Error() {
			r.lacks = err.Error()
			log.FromContext(ctx).Info("Only pools and picker Services can be guarded: apply this release's manifests to guard the whole serving path", "reason", r.lacks)
		}
		return reconcile.Result{}, nil // An informer wakes the controller when the configuration can be read.
	} else if err != nil {
		return reconcile.Result{}, err
	}
	r.lacks = ""

	wanted, namespaces := second.DeepCopy(), graph.PathNamespaces(r.Cache)
	if wanted.Webhooks = nil; len(first.Webhooks) > 0 && first.Webhooks[0].ClientConfig.Service != nil {
		wanted.Webhooks = pathhooks.Desired(first.Webhooks[0].ClientConfig, namespaces, r.Namespace)
	}
	if equality.Semantic.DeepEqual(wanted.Webhooks, second.Webhooks) {
		return reconcile.Result{}, nil
	}
	log.FromContext(ctx).V(1).Info("Writing the webhooks", "reason", "they differ", "namespaces", len(namespaces))
	return reconcile.Result{}, r.Client.Patch(ctx, wanted, client.MergeFromWithOptions(second, client.MergeFromWithOptimisticLock{}))
}

// get asks the API server only about a configuration that its informer lacks, to learn why.
func (r *PathWebhooksReconciler) get(ctx context.Context, informer toolscache.SharedInformer, name string) (*registrationv1.ValidatingWebhookConfiguration, error) {
	if item, found, _ := informer.GetStore().GetByKey(name); found {
		return item.(*registrationv1.ValidatingWebhookConfiguration), nil
	}
	return r.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{})
}
