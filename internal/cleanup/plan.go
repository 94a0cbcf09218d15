package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/internal/status"
	"github.com/poolwarden/poolwarden/internal/write"
)

// plan is what is left of poolwarden in a cluster.
type plan struct {
	held              []refs.Ref
	webhooks, objects []step
}

func (p plan) steps() []step { return slices.Concat(p.webhooks, p.objects) }

// step cleans one object.
type step struct {
	what   string
	remove func(context.Context) error
}

// survey only reads. It lists every Service, because a label may have been lost where a finalizer was not.
func (c *cleaner) survey(ctx context.Context) (plan, error) {
	var p plan
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		configuration := &metav1.PartialObjectMetadata{}
		configuration.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(kind))
		if err := c.client.Get(ctx, client.ObjectKey{Name: names.WebhookConfiguration}, configuration); err == nil {
			p.webhooks = append(p.webhooks, c.deletion(kind+" "+configuration.Name, configuration))
		} else if !apierrors.IsNotFound(err) {
			return p, err
		}
	}

	pools, err := resource.For(c.server, resource.Pools).List(ctx, metav1.NamespaceAll)
	if err != nil {
		return p, err
	}
	for _, object := range pools {
		pool := refs.PoolOf(object)
		p.addTarget(pool.Target, !withoutOurParents(pool).Empty(), func(ctx context.Context) error { return c.restorePool(ctx, object) })
	}

	services, err := resource.For(c.server, resource.Services).List(ctx, metav1.NamespaceAll)
	if err != nil {
		return p, err
	}
	for _, object := range services {
		target := refs.TargetOf(refs.KindService, object)
		if _, isShadow := shadow.PoolOf(object); !isShadow {
			p.addTarget(target, hasOurConditions(object), func(ctx context.Context) error { return c.restoreService(ctx, object) })
		} else if !target.Terminating() || target.HasFinalizer() {
			p.objects = append(p.objects, step{"shadow " + target.String(), func(ctx context.Context) error { return c.deleteShadow(ctx, object) }})
		}
	}

	poolUsages, err := resource.For(c.server, resource.PoolUsages).List(ctx, metav1.NamespaceAll)
	for _, object := range poolUsages {
		if object.DeletionTimestamp == nil {
			p.objects = append(p.objects, c.deletion(fmt.Sprintf("%s %s/%s", v1alpha1.PoolUsageKind, object.Namespace, object.Name), object))
		}
	}
	return p, err
}

// addTarget adds a step for a user's pool or Service, if it carries anything of ours.
func (p *plan) addTarget(target refs.Target, hasStatus bool, restore func(context.Context) error) {
	var parts []string
	if target.HasFinalizer() {
		parts = append(parts, "finalizer")
		if target.Terminating() {
			p.held = append(p.held, target.Ref)
		}
	}
	if target.Role == v1alpha1.RolePicker {
		parts = append(parts, "label")
	}
	if hasStatus {
		parts = append(parts, "status")
	}
	if len(parts) > 0 {
		p.objects = append(p.objects, step{fmt.Sprintf("poolwarden's %s from %s", strings.Join(parts, ", "), target), restore})
	}
}

func withoutOurParents(pool *refs.Pool) status.ParentsEdit {
	return status.EditParents(pool.Parents, nil, false)
}

// hasOurConditions asks for more than the types: anyone might call a condition InUse.
func hasOurConditions(object *corev1.Service) bool {
	service := refs.ServiceOf(object)
	wroteIt := slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == v1alpha1.FieldManager })
	return len(service.Conditions) > 0 && (wroteIt || service.HasFinalizer() || service.Role == v1alpha1.RolePicker)
}

func (c *cleaner) deletion(what string, object client.Object) step {
	return step{what, func(ctx context.Context) error { return c.delete(ctx, object) }}
}

func (c *cleaner) delete(ctx context.Context, object client.Object) error {
	return c.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
}

// restorePool takes the finalizer off even if the status cannot be written, since only that can block anyone.
func (c *cleaner) restorePool(ctx context.Context, pool *inferencev1.InferencePool) error {
	statusErr := onLatest(ctx, c.client, pool, func(latest *inferencev1.InferencePool) error {
		summary := refs.PoolOf(latest)
		return write.Parents(ctx, c.client, summary, withoutOurParents(summary))
	})
	return cmp.Or(statusErr, onLatest(ctx, c.client, pool, func(latest *inferencev1.InferencePool) error {
		return c.unmark(ctx, refs.TargetOf(refs.KindPool, latest))
	}))
}

// restoreService is restorePool for a Service.
func (c *cleaner) restoreService(ctx context.Context, service *corev1.Service) error {
	statusErr := onLatest(ctx, c.client, service, func(latest *corev1.Service) error {
		return write.ServiceConditions(ctx, c.client, refs.ServiceOf(latest), nil)
	})
	return cmp.Or(statusErr, onLatest(ctx, c.client, service, func(latest *corev1.Service) error {
		return c.unmark(ctx, refs.TargetOf(refs.KindService, latest))
	}))
}

func (c *cleaner) deleteShadow(ctx context.Context, service *corev1.Service) error {
	// It has the finalizer if a pool names it as its picker.
	if refs.TargetOf(refs.KindService, service).HasFinalizer() {
		if err := c.restoreService(ctx, service); err != nil {
			return err
		}
	}
	return c.delete(ctx, service)
}

func (c *cleaner) unmark(ctx context.Context, target refs.Target) error {
	var marks policy.Marks
	if target.Role != v1alpha1.RolePicker {
		marks.Role = target.Role // we put no other value on a user's Service
	}
	return write.Marks(ctx, c.client, target, marks)
}

// onLatest calls change with the object as it is now, and again after a conflict.
func onLatest[T any, O interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, object O, change func(latest O) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		latest := O(new(T))
		if err := reader.Get(ctx, client.ObjectKeyFromObject(object), latest); err != nil {
			return err
		}
		return change(latest)
	})
}
