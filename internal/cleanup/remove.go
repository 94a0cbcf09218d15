package cleanup

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

func (c *cleaner) deletion(what string, object client.Object) step {
	return step{what, func(ctx context.Context) error { return c.delete(ctx, object) }}
}

func (c *cleaner) delete(ctx context.Context, object client.Object) error {
	return c.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
}

// restorePool takes the finalizer off even if the status cannot be written, since only that can block anyone.
func (c *cleaner) restorePool(ctx context.Context, pool *inferencev1.InferencePool) error {
	statusErr := onLatest(ctx, c.client, pool, func(latest *inferencev1.InferencePool) error {
		summary := kinds.PoolOf(latest)
		return kube.WriteParents(ctx, c.client, summary, withoutOurParents(summary))
	})
	emptyErr := onLatest(ctx, c.client, pool, func(latest *inferencev1.InferencePool) error {
		if emptied, err := c.emptiedStatus(ctx, latest); err != nil || !emptied {
			return err
		}
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":null}`, latest.ResourceVersion)
		return c.client.Status().Patch(ctx, latest, client.RawPatch(types.MergePatchType, patch))
	})
	return cmp.Or(statusErr, emptyErr, onLatest(ctx, c.client, pool, func(latest *inferencev1.InferencePool) error {
		return c.unmark(ctx, kinds.PoolKind.Meta(latest))
	}))
}

// restoreService is restorePool for a Service.
func (c *cleaner) restoreService(ctx context.Context, service *corev1.Service) error {
	statusErr := onLatest(ctx, c.client, service, func(latest *corev1.Service) error {
		return kube.WriteServiceConditions(ctx, c.client, kinds.ServiceOf(latest), nil)
	})
	return cmp.Or(statusErr, onLatest(ctx, c.client, service, func(latest *corev1.Service) error {
		return c.unmark(ctx, kinds.ServiceKind.Meta(latest))
	}))
}

func (c *cleaner) deleteShadow(ctx context.Context, service *corev1.Service) error {
	// An earlier release may have left the finalizer on it, if a pool named it as its picker.
	if kinds.ServiceKind.Meta(service).HasFinalizer() {
		if err := c.restoreService(ctx, service); err != nil {
			return err
		}
	}
	return c.delete(ctx, service)
}

func (c *cleaner) unmark(ctx context.Context, target kinds.Object) error {
	var wanted kinds.ManagedMetadata
	if target.Role != v1alpha1.RolePicker {
		wanted.Role = target.Role // we put no other value on a user's Service
	}
	return kube.WriteMetadata(ctx, c.client, target, wanted)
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
