package cleanup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/internal/status"
)

// plan is what is left of poolwarden in a cluster.
type plan struct {
	held              []kinds.Ref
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
	for _, installed := range []struct{ kind, name string }{
		{"MutatingWebhookConfiguration", names.WebhookConfiguration},
		{"ValidatingWebhookConfiguration", names.WebhookConfiguration},
		{"ValidatingWebhookConfiguration", names.PathWebhookConfiguration},
	} {
		configuration := &metav1.PartialObjectMetadata{}
		configuration.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind(installed.kind))
		if err := c.client.Get(ctx, client.ObjectKey{Name: installed.name}, configuration); err == nil {
			p.webhooks = append(p.webhooks, c.deletion(installed.kind+" "+configuration.Name, configuration))
		} else if !apierrors.IsNotFound(err) && (installed.name != names.PathWebhookConfiguration || !apierrors.IsForbidden(err)) {
			// The Job of an older chart may not read the second configuration, which that chart does not install.
			return p, err
		}
	}

	pools, err := kube.List[*inferencev1.InferencePool](ctx, c.server, kinds.PoolKind, metav1.NamespaceAll)
	if err != nil {
		return p, err
	}
	for _, object := range pools {
		pool := kinds.PoolOf(object)
		emptied, err := c.emptiedStatus(ctx, object)
		if client.IgnoreNotFound(err) != nil {
			return p, err
		}
		p.addTarget(pool.Object, emptied || !withoutOurParents(pool).Empty(), func(ctx context.Context) error { return c.restorePool(ctx, object) })
	}

	services, err := kube.List[*corev1.Service](ctx, c.server, kinds.ServiceKind, metav1.NamespaceAll)
	if err != nil {
		return p, err
	}
	for _, object := range services {
		service := kinds.ServiceOf(object)
		if _, isShadow := shadow.PoolOf(object); !isShadow {
			p.addTarget(service.Object, len(service.Conditions) > 0, func(ctx context.Context) error { return c.restoreService(ctx, object) })
		} else if !service.Terminating() || service.HasFinalizer() {
			p.objects = append(p.objects, step{"shadow " + service.String(), func(ctx context.Context) error { return c.deleteShadow(ctx, object) }})
		}
	}

	poolUsages, err := kube.List[*v1alpha1.PoolUsage](ctx, c.server, kinds.PoolUsageKind, metav1.NamespaceAll)
	for _, object := range poolUsages {
		if object.DeletionTimestamp == nil {
			p.objects = append(p.objects, c.deletion(fmt.Sprintf("%s %s/%s", v1alpha1.PoolUsageKind, object.Namespace, object.Name), object))
		}
	}
	return p, err
}

// addTarget adds a step for a user's pool or Service, if it carries anything of ours.
func (p *plan) addTarget(target kinds.Object, hasStatus bool, restore func(context.Context) error) {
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

func withoutOurParents(pool *kinds.Pool) kinds.ParentsEdit {
	return status.EditParents(pool.Parents, nil, false)
}

// emptiedStatus reports whether a pool has "status: {}" only because an entry of ours came and went.
func (c *cleaner) emptiedStatus(ctx context.Context, pool *inferencev1.InferencePool) (bool, error) {
	if len(pool.Status.Parents) > 0 || !wroteStatus(pool) {
		return false, nil
	}
	// Our type would not show the fields of a newer CRD.
	var raw unstructured.Unstructured
	raw.SetAPIVersion(inferencev1.GroupVersion.String())
	raw.SetKind(kinds.PoolKind.Name)
	if err := c.client.Get(ctx, client.ObjectKeyFromObject(pool), &raw); err != nil {
		return false, err
	}
	fields, found, err := unstructured.NestedMap(raw.Object, "status")
	return found && len(fields) == 0, err
}

func wroteStatus(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == v1alpha1.FieldManager && entry.Subresource == "status"
	})
}
