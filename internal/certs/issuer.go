package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/poolwarden/poolwarden/internal/names"
)

// +kubebuilder:rbac:groups="",namespace=poolwarden-system,resources=secrets,verbs=create
// +kubebuilder:rbac:groups="",namespace=poolwarden-system,resources=secrets,resourceNames=poolwarden-webhook-cert,verbs=get;list;watch;update
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingwebhookconfigurations;mutatingwebhookconfigurations,resourceNames=poolwarden,verbs=get;list;watch;patch

const (
	bundleKey = "ca.crt"
	caKeyKey  = "ca.key"
)

// Issuer keeps the Secret current, the webhook configurations trusting it, and
// this replica serving it. Every replica runs one; locked writes keep them in step.
type Issuer struct {
	client    client.Client
	namespace string
	schedule  schedule
	serving   atomic.Pointer[tls.Certificate]

	// trusted is the bundle that the configurations have carried since trustedSince.
	trusted      []byte
	trustedSince time.Time
}

// NewIssuer returns an Issuer whose certificates last for validity. The client must not read from a cache.
func NewIssuer(c client.Client, namespace string, validity time.Duration) *Issuer {
	return &Issuer{client: c, namespace: namespace, schedule: schedule{dnsName: names.WebhookService + "." + namespace + ".svc", validity: validity}}
}

// GetCertificate is for tls.Config.
func (i *Issuer) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := i.serving.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("no certificate has been issued yet")
}

// Ready is a readiness check.
func (i *Issuer) Ready(*http.Request) error {
	_, err := i.GetCertificate(nil)
	return err
}

// AddTo runs the Issuer in a manager, whether or not that leads.
func (i *Issuer) AddTo(mgr manager.Manager) error {
	// By name, which is all that the operator's role allows.
	configuration := cache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", names.WebhookConfiguration)}
	watched := map[client.Object]cache.ByObject{
		&admissionv1.ValidatingWebhookConfiguration{}: configuration,
		&admissionv1.MutatingWebhookConfiguration{}:   configuration,
		&corev1.Secret{}: {
			Field:      fields.OneTermEqualSelector("metadata.name", names.WebhookSecret),
			Namespaces: map[string]cache.Config{i.namespace: {}},
		},
	}
	informers, err := cache.New(mgr.GetConfig(), cache.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), ByObject: watched})
	if err != nil {
		return err
	}
	if err := mgr.Add(everyReplica{informers}); err != nil {
		return err
	}
	b := builder.ControllerManagedBy(mgr).Named("certificates").
		WithOptions(controller.Options{
			NeedLeaderElection: new(false),
			RateLimiter:        workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 10*time.Second),
		}).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			queue.Add(reconcile.Request{}) // nothing may exist yet
			return nil
		}))
	for object := range watched {
		b.WatchesRawSource(source.Kind(informers, object, handler.EnqueueRequestsFromMapFunc(
			func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })))
	}
	return b.Complete(i)
}

type everyReplica struct{ cache.Cache }

func (everyReplica) NeedLeaderElection() bool { return false }

// Reconcile implements reconcile.Reconciler.
func (i *Issuer) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	wait, err := i.sync(ctx)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil // another replica was first
	}
	return reconcile.Result{RequeueAfter: wait}, err
}

func (i *Issuer) sync(ctx context.Context) (time.Duration, error) {
	// Configurations are read before the Secret, so their lock fails for a bundle that has been superseded.
	configurations, err := i.configurations(ctx)
	if err != nil {
		return 0, err
	}
	if len(configurations) == 0 && i.serving.Load() != nil {
		return 0, nil // being uninstalled: do not put the Secret back
	}
	current, err := i.renew(ctx)
	if err != nil {
		return 0, err
	}
	for _, configuration := range configurations {
		if err := i.inject(ctx, configuration, current.bundle); err != nil {
			return 0, err
		}
	}
	certificate, err := tls.X509KeyPair(current.cert, current.key)
	if err != nil {
		return 0, err
	}
	i.serving.Store(&certificate)

	if !bytes.Equal(i.trusted, current.bundle) {
		i.trusted, i.trustedSince = current.bundle, time.Now()
		return i.schedule.settle(), nil
	}
	if remaining := i.schedule.settle() - time.Since(i.trustedSince); remaining > 0 {
		return remaining, nil
	}
	return min(i.schedule.validity/10, time.Hour), nil
}

// renew returns the Secret's content, after taking the next step of a rotation if one is due.
func (i *Issuer) renew(ctx context.Context) (material, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: i.namespace, Name: names.WebhookSecret}}
	if err := i.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return material{}, err
	}
	have := material{bundle: secret.Data[bundleKey], caKey: secret.Data[caKeyKey], cert: secret.Data[corev1.TLSCertKey], key: secret.Data[corev1.TLSPrivateKeyKey]}
	var trustedFor time.Duration
	if bytes.Equal(i.trusted, have.bundle) {
		trustedFor = time.Since(i.trustedSince)
	}
	want, err := i.schedule.next(have, time.Now(), trustedFor)
	if err != nil || reflect.DeepEqual(want, have) {
		return want, err
	}
	log.FromContext(ctx).Info("Renewing the webhook certificates", "newCA", !bytes.Equal(want.bundle, have.bundle))
	secret.Data = map[string][]byte{bundleKey: want.bundle, caKeyKey: want.caKey, corev1.TLSCertKey: want.cert, corev1.TLSPrivateKeyKey: want.key}
	if secret.UID == "" {
		return want, i.client.Create(ctx, secret)
	}
	return want, i.client.Update(ctx, secret)
}
