package shadow

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

// onlyCreate is a resource version that no Service has. An apply locked to it
// creates a Service, and conflicts with one that exists.
const onlyCreate = "1"

// Keeper creates, repairs and removes shadow Services. It has a cache of them, which the caller runs.
type Keeper struct {
	*kube.Store

	client client.Client
	cache  *evidence.Cache
}

// cached is a whole shadow Service. A summary would not do, since any field may need repair.
type cached struct {
	kinds.Object

	service *corev1.Service
}

// NewKeeper returns a Keeper. The client must not read from a cache.
func NewKeeper(c client.Client, server *kube.Server, cache *evidence.Cache) *Keeper {
	keepWhole := func(object kinds.APIObject) kinds.Node {
		service := *object.(*corev1.Service) // An item of a list would keep the whole list alive, so it is copied.
		service.ManagedFields = nil
		return &cached{kinds.ServiceKind.Meta(&service), &service}
	}
	return &Keeper{Store: server.NewStore(kinds.ServiceKind, v1alpha1.RoleLabel+"="+v1alpha1.RoleShadow, keepWhole, nil), client: c, cache: cache}
}

// Subscribe calls notify for each pool whose shadow Service changes.
func (k *Keeper) Subscribe(notify func(pool kinds.Ref)) {
	k.OnChange(func(before, after kinds.Node) {
		service := cmp.Or(before, after).(*cached).service
		if pool, ours := PoolOf(service); ours {
			notify(kinds.PoolKind.Ref(service.Namespace, pool))
		}
	})
	// A Service that is not ours may take a shadow's name, or free it.
	k.cache.OnChange(kinds.ServiceKind, func(before, after kinds.Node) {
		service := cmp.Or(before, after).Meta()
		for _, pool := range k.cache.Linked(kinds.PoolKind, kinds.ShadowEdge(service.Namespace, service.Name)) {
			notify(pool.Meta().Ref)
		}
	})
}

// lookup returns the cached shadow Service of a name, or nil, and whether any Service has that name.
func (k *Keeper) lookup(key types.NamespacedName) (shadow *corev1.Service, exists bool) {
	if node, found := k.Get(key).(*cached); found {
		return node.service, true
	}
	return nil, graph.Get[kinds.Node](k.cache, kinds.ServiceKind.Ref(key.Namespace, key.Name)) != nil
}

// UpToDate reports whether the cache shows a shadow Service as Ensure would leave it.
func (k *Keeper) UpToDate(want *corev1.Service) bool {
	have, _ := k.lookup(client.ObjectKeyFromObject(want))
	needed, err := repairFor(have, want)
	return err == nil && needed == repair{}
}

// Ensure creates or repairs the shadow Service that Desired returned.
func (k *Keeper) Ensure(ctx context.Context, want *corev1.Service) error {
	have, err := k.find(ctx, client.ObjectKeyFromObject(want))
	if err != nil {
		return err
	}
	needed, err := repairFor(have, want)
	switch {
	case needed.delete:
		have, err = nil, k.delete(ctx, have)
	case needed.patchTo != nil:
		have, err = needed.patchTo, k.client.Patch(ctx, needed.patchTo, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil || !needed.apply {
		return err
	}
	return k.apply(ctx, have, want)
}

// Remove deletes a pool's shadow Service, if it has one.
func (k *Keeper) Remove(ctx context.Context, pool types.NamespacedName) error {
	have, err := k.find(ctx, serviceKey(pool))
	if err != nil || have == nil {
		return err
	}
	if _, ours := PoolOf(have); !ours || have.DeletionTimestamp != nil {
		return nil
	}
	return k.delete(ctx, have)
}

// MayExist reports whether some Service has the name of a pool's shadow.
func (k *Keeper) MayExist(pool types.NamespacedName) bool {
	_, exists := k.lookup(serviceKey(pool))
	return exists
}

func serviceKey(pool types.NamespacedName) types.NamespacedName {
	return types.NamespacedName{Namespace: pool.Namespace, Name: v1alpha1.ShadowServiceName(pool.Name)}
}

// find returns a Service, or nil. It asks the API server only about one that exists without the shadow label.
func (k *Keeper) find(ctx context.Context, key types.NamespacedName) (*corev1.Service, error) {
	if service, exists := k.lookup(key); service != nil || !exists {
		return service, nil
	}
	service := &corev1.Service{}
	if err := k.client.Get(ctx, key, service); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return service, nil
}

func (k *Keeper) delete(ctx context.Context, service *corev1.Service) error {
	return client.IgnoreNotFound(k.client.Delete(ctx, service.DeepCopy(), client.Preconditions{UID: &service.UID}))
}

// apply is always locked, so that it never lands on a Service that we have not seen to be ours.
func (k *Keeper) apply(ctx context.Context, have, want *corev1.Service) error {
	resourceVersion := onlyCreate
	if have != nil {
		resourceVersion = have.ResourceVersion
	}
	spec := corev1apply.ServiceSpec().WithType(want.Spec.Type).WithClusterIP(want.Spec.ClusterIP).
		WithIPFamilyPolicy(*want.Spec.IPFamilyPolicy).WithPublishNotReadyAddresses(false).WithSelector(want.Spec.Selector)
	for _, port := range want.Spec.Ports {
		spec.WithPorts(corev1apply.ServicePort().WithName(port.Name).WithProtocol(port.Protocol).
			WithAppProtocol(*port.AppProtocol).WithPort(port.Port).WithTargetPort(port.TargetPort))
	}
	owner := want.OwnerReferences[0]
	return k.client.Apply(ctx, corev1apply.Service(want.Name, want.Namespace).
		WithResourceVersion(resourceVersion).
		WithLabels(want.Labels).WithAnnotations(want.Annotations).WithSpec(spec).
		WithOwnerReferences(metav1apply.OwnerReference().
			WithAPIVersion(owner.APIVersion).WithKind(owner.Kind).WithName(owner.Name).WithUID(owner.UID).WithController(true)),
		client.FieldOwner(v1alpha1.FieldManager), client.ForceOwnership)
}
