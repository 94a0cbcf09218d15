package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// damage is done to one of the objects that let the API server call the webhooks.
type damage string

const (
	deleteSecret       damage = "certificate Secret deleted"
	spoilSecret        damage = "certificate Secret spoiled"
	distrustValidating damage = "caBundle removed from a validating webhook"
	distrustMutating   damage = "caBundle removed from the mutating webhook"
	emptyPaths         damage = "path webhooks emptied"
	deletePaths        damage = "path webhooks deleted and installed again"
)

// repair returns a write that the operator needs to mend the damage, and the object that it names. A create names none.
func (d damage) repair() (call, client.ObjectKey) {
	switch d {
	case deleteSecret:
		return call{"create", secrets, ""}, client.ObjectKey{}
	case spoilSecret:
		return call{"update", secrets, ""}, client.ObjectKeyFromObject(certificateSecret())
	case distrustValidating:
		return call{"patch", validatingConfigs, ""}, client.ObjectKey{Name: names.WebhookConfiguration}
	case distrustMutating:
		return call{"patch", mutatingConfigs, ""}, client.ObjectKey{Name: names.WebhookConfiguration}
	default:
		return call{"patch", validatingConfigs, ""}, client.ObjectKey{Name: names.PathWebhookConfiguration}
	}
}

func (d damage) inflict(ctx context.Context, c client.Client) error {
	first, paths := metav1.ObjectMeta{Name: names.WebhookConfiguration}, metav1.ObjectMeta{Name: names.PathWebhookConfiguration}
	distrust := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]`))
	switch d {
	case deleteSecret:
		return c.Delete(ctx, certificateSecret())
	case spoilSecret:
		return c.Patch(ctx, certificateSecret(), client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"ca.key":"spoiled","tls.key":"spoiled"}}`)))
	case distrustValidating:
		return c.Patch(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: first}, distrust)
	case distrustMutating:
		return c.Patch(ctx, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: first}, distrust)
	case emptyPaths:
		return c.Patch(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: paths}, client.RawPatch(types.MergePatchType, []byte(`{"webhooks":null}`)))
	default:
		empty := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: paths}
		return errors.Join(c.Delete(ctx, empty), c.Create(ctx, empty))
	}
}

func certificateSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: names.DefaultNamespace, Name: names.WebhookSecret}}
}

// tamper does some damage, and has an effect on a write of the repair. The webhooks must come to answer again.
type tamper struct {
	Damage damage
	Effect effect
}

func (a tamper) kind() string { return fmt.Sprintf("%s, then: %s", a.Damage, a.Effect) }

func (a tamper) do(ctx context.Context, r *run) error {
	if !r.Webhooks {
		return nil
	}
	return r.besideLanes(func() error {
		r.replicas.tamperings.Add(1)
		defer r.replicas.tamperings.Add(1)
		write, object := a.Damage.repair()
		t := &trap{disturb: disturb{write, a.Effect, 1}, only: object, partOfOther: true}
		defer r.injector.armFirst(t)()
		if err := a.Damage.inflict(ctx, r.cluster.Client); err != nil {
			return err
		}
		witnessed := r.namespace(witness)
		if err := patiently(ctx, "the repair", func() error {
			return errors.Join(r.replicas.revive(ctx), r.checkTrust(ctx), r.checkFinalizerKept(ctx, witnessed))
		}); err != nil {
			return &violation{"unguarded", err.Error()}
		}
		if t.sprung.Load() > 0 {
			r.tally.fault(a)
		}
		return r.awaitGuards(ctx, witnessed)
	})
}

// checkTrust returns an error unless the Secret is whole, and every configuration has webhooks that all trust its CA.
func (r *run) checkTrust(ctx context.Context) error {
	secret := certificateSecret()
	var first, paths registrationv1.ValidatingWebhookConfiguration
	var mutating registrationv1.MutatingWebhookConfiguration
	c, firstKey := r.cluster.Client, client.ObjectKey{Name: names.WebhookConfiguration}
	if err := errors.Join(c.Get(ctx, client.ObjectKeyFromObject(secret), secret), c.Get(ctx, firstKey, &first), c.Get(ctx, firstKey, &mutating),
		c.Get(ctx, client.ObjectKey{Name: names.PathWebhookConfiguration}, &paths)); err != nil {
		return err
	}
	if len(paths.Webhooks) == 0 || string(secret.Data[corev1.TLSPrivateKeyKey]) == "spoiled" {
		return errors.New("the damage is still there")
	}
	bundles := map[string][]byte{mutating.Webhooks[0].Name: mutating.Webhooks[0].ClientConfig.CABundle}
	for _, webhook := range append(first.Webhooks, paths.Webhooks...) {
		bundles[webhook.Name] = webhook.ClientConfig.CABundle
	}
	for name, bundle := range bundles {
		if !bytes.Equal(bundle, secret.Data["ca.crt"]) {
			return fmt.Errorf("%s does not trust the Secret's CA", name)
		}
	}
	return nil
}

// checkFinalizerKept returns an error unless every API server puts back the finalizer that a dry run drops from a site's pool.
func (r *run) checkFinalizerKept(ctx context.Context, namespace string) error {
	for _, server := range r.each {
		pool := fixture.Pool(namespace, "a", "")
		if err := server.Patch(ctx, pool, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)), client.DryRunAll); err != nil {
			return err
		}
		if !controllerutil.ContainsFinalizer(pool, v1alpha1.Finalizer) {
			return errors.New("the mutating webhook does not answer")
		}
	}
	return nil
}

// loseLease has another holder take the Lease, or else fails every attempt to renew it.
type loseLease struct{ Taken bool }

func (a loseLease) kind() string {
	return map[bool]string{true: "Lease taken", false: "Lease not renewed"}[a.Taken]
}

func (a loseLease) do(ctx context.Context, r *run) error {
	return r.slowly(a, func() error {
		return r.replicas.depose(ctx, func() (undo func(), err error) {
			if a.Taken {
				taken := `{"spec":{"holderIdentity":"another","leaseDurationSeconds":3600}}`
				return func() {}, r.cluster.Client.Patch(ctx, lease(), client.RawPatch(types.MergePatchType, []byte(taken)))
			}
			return r.injector.armFirst(&trap{disturb: disturb{call{"update", leases, ""}, answer503, math.MaxInt}, partOfOther: true}), nil
		})
	})
}

// deleteLease deletes the Lease under its holder, who must carry on or be replaced.
type deleteLease struct{}

func (deleteLease) kind() string { return "Lease deleted" }

func (a deleteLease) do(ctx context.Context, r *run) error {
	return r.besideLanes(func() error {
		if err := r.cluster.Client.Delete(ctx, lease()); err != nil {
			return client.IgnoreNotFound(err) // A new operator is starting.
		}
		r.tally.fault(a)
		return r.replicas.awaitLeaderOtherThan(ctx, "")
	})
}
