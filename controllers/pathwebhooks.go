package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/pathhooks"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations,resourceNames=poolwarden-paths,verbs=get;list;watch;patch

// pathWebhooksKey is the controller's only item of work.
var pathWebhooksKey = (&kinds.Kind{Name: "ValidatingWebhookConfiguration"}).Ref("", names.PathWebhookConfiguration)

// PathWebhooksReconciler keeps the second webhook configuration covering the namespaces that hold a serving path.
type PathWebhooksReconciler struct {
	Client    client.Client
	Clientset kubernetes.Interface
	Cache     *evidence.Cache
	Health    *health.State
	// Namespace is the operator's own.
	Namespace string

	first, second toolscache.SharedInformer
	// namespaces are those that the latest search found. The controller has one worker, so they need no lock.
	namespaces []string
	searches   dutyCycle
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
	r.Health.Marks.OnChange(wake)
	onChange(r.first, func() { enqueue(pathWebhooksKey) })
	onChange(r.second, func() { enqueue(pathWebhooksKey) })
	enqueue(pathWebhooksKey)
}

// OnFirstChange calls handle after each change to the first configuration. SetupWithManager must have been called.
func (r *PathWebhooksReconciler) OnFirstChange(handle func()) { onChange(r.first, handle) }

func onChange(informer toolscache.SharedInformer, handle func()) {
	changed := func(any) { handle() }
	// This fails only once the informer has stopped, when no change can follow.
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, after any) { changed(after) }})
}

// Reconcile fills in the configuration.
func (r *PathWebhooksReconciler) Reconcile(ctx context.Context, _ kinds.Ref) (reconcile.Result, error) {
	first, firstErr := r.get(ctx, r.first, names.WebhookConfiguration)
	second, secondErr := r.get(ctx, r.second, names.PathWebhookConfiguration)
	if err := cmp.Or(firstErr, secondErr); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		r.lacks(ctx, err)
		return reconcile.Result{}, nil // An informer wakes the controller when the configuration can be read.
	} else if err != nil {
		return reconcile.Result{}, err
	}

	// Only the search is put off, so a configuration that someone has emptied is filled in again at once.
	wait := r.searches.run(func() { r.namespaces = graph.PathNamespaces(r.Cache) })
	wanted := second.DeepCopy()
	hasService := len(first.Webhooks) > 0 && first.Webhooks[0].ClientConfig.Service != nil
	if wanted.Webhooks = nil; hasService {
		wanted.Webhooks = pathhooks.Desired(first.Webhooks[0].ClientConfig, r.namespaces, r.Namespace)
		wanted.Webhooks = append(wanted.Webhooks, pathhooks.ForUnmarkedPickers(first.Webhooks[0].ClientConfig, r.unmarkedPickers(second.Webhooks))...)
		pathhooks.KeepOthersExemptions(wanted.Webhooks, second.Webhooks)
	}
	var err error
	if !equality.Semantic.DeepEqual(wanted.Webhooks, second.Webhooks) {
		log.FromContext(ctx).V(1).Info("Writing the webhooks", "reason", "they differ", "namespaces", len(r.namespaces))
		err = r.Client.Patch(ctx, wanted, client.MergeFromWithOptions(second, client.MergeFromWithOptimisticLock{}))
	}
	switch {
	case !hasService:
		r.lacks(ctx, fmt.Errorf("the webhook configuration %q names no Service to call", first.Name))
	case err == nil:
		r.Health.PathWebhooks.Set(policy.Finding{Checked: true})
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		r.lacks(ctx, err)
	}
	return after(wait), err
}

// lacks reports why the configuration cannot be filled in.
func (r *PathWebhooksReconciler) lacks(ctx context.Context, cause error) {
	if r.Health.PathWebhooks.Set(policy.PathWebhooksMissing(cause)) {
		log.FromContext(ctx).Info("Only pools and picker Services can be guarded: apply this release's manifests to guard the whole serving path", "reason", cause.Error())
	}
}

// unmarkedPickers returns the picker Services that can be given neither the finalizer nor the label.
// One that is named already stays, because a new leader has not seen its patch fail yet.
func (r *PathWebhooksReconciler) unmarkedPickers(current []registrationv1.ValidatingWebhook) []kinds.Ref {
	named, unmarked := sets.New(pathhooks.NamedPickers(current)...), sets.New[kinds.Ref]()
	for ref := range named.Clone().Insert(r.Health.Marks.Objects()...) {
		picker := graph.Get[*kinds.Service](r.Cache, ref)
		if picker == nil || picker.HasFinalizer() || picker.Role == v1alpha1.RolePicker || len(graph.PoolsOf(r.Cache, ref)) == 0 {
			continue
		}
		if r.Health.Marks.Cause(picker.Object) != "" || named.Has(ref) {
			unmarked.Insert(ref)
		}
	}
	return unmarked.UnsortedList()
}

// get asks the API server only about a configuration that its informer lacks, to learn why.
func (r *PathWebhooksReconciler) get(ctx context.Context, informer toolscache.SharedInformer, name string) (*registrationv1.ValidatingWebhookConfiguration, error) {
	if item, found, _ := informer.GetStore().GetByKey(name); found {
		return item.(*registrationv1.ValidatingWebhookConfiguration), nil
	}
	return r.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{})
}
