package shadow

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	metav1apply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
)

// These end when the Service in the way goes; to try again before that is of no use.
var (
	ErrNameTaken   = errors.New("it belongs to someone else, and is left alone")
	ErrTerminating = errors.New("it is being deleted, and comes back once it has gone")
)

// onlyCreate is a resource version that no Service has. An apply locked to it
// creates a Service, and conflicts with one that exists.
const onlyCreate = "1"

// Keeper creates, repairs and removes shadow Services.
type Keeper struct {
	// Shadows caches the Services that have the shadow label. The caller runs it.
	Shadows *informer.Store[corev1.Service]

	client   client.Client
	services *informer.Store[refs.Service]
}

// NewKeeper returns a Keeper. The client must not read from a cache; services holds every Service.
func NewKeeper(c client.Client, f *informer.Factory, services *informer.Store[refs.Service]) *Keeper {
	return &Keeper{client: c, services: services, Shadows: informer.New(f, resource.Services, informer.Options[*corev1.Service, corev1.Service]{
		Summarize:     informer.Whole[corev1.Service],
		LabelSelector: v1alpha1.RoleLabel + "=" + v1alpha1.RoleShadow,
	})}
}

// UpToDate reports whether the cache shows a pool's shadow Service as Ensure would leave it.
func (k *Keeper) UpToDate(pool *refs.Pool, poolUsage types.UID) bool {
	have, want := k.Shadows.Get(serviceKey(pool.Key())), Desired(pool, poolUsage)
	return have != nil && have.DeletionTimestamp == nil && have.Spec.ClusterIP == corev1.ClusterIPNone &&
		hasAll(have, want) && equality.Semantic.DeepEqual(withoutLeftovers(have, want), have)
}

// Ensure gives a pool its shadow Service, owned by the PoolUsage with the given UID.
func (k *Keeper) Ensure(ctx context.Context, pool *refs.Pool, poolUsage types.UID) error {
	want := Desired(pool, poolUsage)
	have, err := k.find(ctx, client.ObjectKeyFromObject(want))
	if err != nil {
		return err
	} else if have == nil {
		return k.apply(ctx, want, "")
	}
	if _, ours := PoolOf(have); !ours {
		return ErrNameTaken
	}
	if have.DeletionTimestamp != nil {
		return ErrTerminating
	}
	if have.Spec.ClusterIP != corev1.ClusterIPNone {
		// Nothing can be made headless afterwards.
		if err := k.delete(ctx, have); err != nil {
			return err
		}
		return k.apply(ctx, want, "")
	}
	if cleaned := withoutLeftovers(have, want); !equality.Semantic.DeepEqual(cleaned, have) {
		if err := k.client.Patch(ctx, cleaned, client.MergeFromWithOptions(have, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
		have = cleaned
	}
	if hasAll(have, want) {
		return nil
	}
	return k.apply(ctx, want, have.ResourceVersion)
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
	key := serviceKey(pool)
	return k.Shadows.Get(key) != nil || k.services.Get(key) != nil
}

func serviceKey(pool types.NamespacedName) types.NamespacedName {
	return types.NamespacedName{Namespace: pool.Namespace, Name: v1alpha1.ShadowServiceName(pool.Name)}
}

// find returns a Service, or nil. It asks the API server only about one that exists without the shadow label.
func (k *Keeper) find(ctx context.Context, key types.NamespacedName) (*corev1.Service, error) {
	if service := k.Shadows.Get(key); service != nil || k.services.Get(key) == nil {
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
func (k *Keeper) apply(ctx context.Context, want *corev1.Service, resourceVersion string) error {
	spec := corev1apply.ServiceSpec().WithType(want.Spec.Type).WithClusterIP(want.Spec.ClusterIP).
		WithIPFamilyPolicy(*want.Spec.IPFamilyPolicy).WithPublishNotReadyAddresses(false).WithSelector(want.Spec.Selector)
	for _, port := range want.Spec.Ports {
		spec.WithPorts(corev1apply.ServicePort().WithName(port.Name).WithProtocol(port.Protocol).
			WithAppProtocol(*port.AppProtocol).WithPort(port.Port).WithTargetPort(port.TargetPort))
	}
	owner := want.OwnerReferences[0]
	return k.client.Apply(ctx, corev1apply.Service(want.Name, want.Namespace).
		WithResourceVersion(cmp.Or(resourceVersion, onlyCreate)).
		WithLabels(want.Labels).WithAnnotations(want.Annotations).WithSpec(spec).
		WithOwnerReferences(metav1apply.OwnerReference().
			WithAPIVersion(owner.APIVersion).WithKind(owner.Kind).WithName(owner.Name).WithUID(owner.UID).WithController(true)),
		client.FieldOwner(v1alpha1.FieldManager), client.ForceOwnership)
}
