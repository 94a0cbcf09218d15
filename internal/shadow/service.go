// Package shadow keeps each pool's headless Service, which gives the pool a DNS
// name, a scrape target and EndpointSlices.
package shadow

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// describingKeys are the labels and annotations that come and go with the pool's spec.
var describingKeys = []string{v1alpha1.PoolKey, v1alpha1.PickerKey, v1alpha1.PickerPortKey, v1alpha1.FailureModeKey}

// Desired returns a pool's shadow Service. The pool's own labels are left out:
// they would hand the Service to whatever prunes by them.
func Desired(pool *refs.Pool, poolUsage types.UID) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   pool.Namespace,
			Name:        v1alpha1.ShadowServiceName(pool.Name),
			Annotations: map[string]string{v1alpha1.PoolKey: pool.Name},
			Labels: map[string]string{
				v1alpha1.RoleLabel:         v1alpha1.RoleShadow,
				v1alpha1.SelectorHashLabel: v1alpha1.SelectorHash(pool.Spec.Selector.MatchLabels),
			},
			// Not the pool: a foreground delete collects what a held pool owns.
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.PoolUsageKind,
				Name: pool.Name, UID: poolUsage, Controller: new(true),
			}},
		},
		Spec: corev1.ServiceSpec{
			Type:           corev1.ServiceTypeClusterIP,
			ClusterIP:      corev1.ClusterIPNone,
			IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack),
			Selector:       map[string]string{},
		},
	}
	if picker, ok := pool.PickerService(); ok {
		service.Annotations[v1alpha1.PickerKey] = picker.Name
		service.Annotations[v1alpha1.PickerPortKey] = strconv.Itoa(int(pool.Picker.Port))
		service.Annotations[v1alpha1.FailureModeKey] = string(cmp.Or(pool.Spec.EndpointPickerRef.FailureMode, inferencev1.EndpointPickerFailClose))
	}
	for key, value := range service.Annotations {
		if len(validation.IsValidLabelValue(value)) == 0 {
			service.Labels[key] = value
		}
	}
	for key, value := range pool.Spec.Selector.MatchLabels {
		service.Spec.Selector[string(key)] = string(value)
	}
	for _, port := range pool.Spec.TargetPorts {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name:        "port-" + strconv.Itoa(int(port.Number)),
			Protocol:    corev1.ProtocolTCP,
			AppProtocol: new(string(cmp.Or(pool.Spec.AppProtocol, inferencev1.AppProtocolHTTP))),
			Port:        int32(port.Number),
			TargetPort:  intstr.FromInt32(int32(port.Number)),
		})
	}
	return service
}

// PoolOf returns the name of the pool whose shadow a Service is. It goes by
// names, not UIDs, so that a Service restored from a backup is still ours.
func PoolOf(service metav1.Object) (pool string, ours bool) {
	candidates := []string{service.GetAnnotations()[v1alpha1.PoolKey]}
	for _, owner := range service.GetOwnerReferences() {
		if isPoolUsage(owner) {
			candidates = append(candidates, owner.Name)
		}
	}
	for _, pool := range candidates {
		if pool != "" && v1alpha1.ShadowServiceName(pool) == service.GetName() {
			return pool, true
		}
	}
	return "", false
}

func isPoolUsage(owner metav1.OwnerReference) bool {
	return owner.Kind == v1alpha1.PoolUsageKind && owner.APIVersion == v1alpha1.GroupVersion.String()
}

// withoutLeftovers returns the Service less what an apply might not take away,
// because a restore or an edit has given it another field manager.
func withoutLeftovers(have, want *corev1.Service) *corev1.Service {
	cleaned := have.DeepCopy()
	for _, key := range describingKeys {
		if _, wanted := want.Labels[key]; !wanted {
			delete(cleaned.Labels, key)
		}
		if _, wanted := want.Annotations[key]; !wanted {
			delete(cleaned.Annotations, key)
		}
	}
	owner := want.OwnerReferences[0]
	if slices.ContainsFunc(have.OwnerReferences, func(o metav1.OwnerReference) bool { return isPoolUsage(o) && o.UID != owner.UID }) {
		cleaned.OwnerReferences = append(slices.DeleteFunc(cleaned.OwnerReferences, isPoolUsage), owner)
	}
	for _, port := range have.Spec.Ports {
		if !slices.ContainsFunc(want.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }) {
			cleaned.Spec.Ports = want.Spec.Ports
		}
	}
	return cleaned
}

// hasAll reports whether a Service has every field that we set.
func hasAll(have, want *corev1.Service) bool {
	return isSubset(want.Labels, have.Labels) && isSubset(want.Annotations, have.Annotations) &&
		containsAll(have.OwnerReferences, want.OwnerReferences) && containsAll(have.Spec.Ports, want.Spec.Ports) &&
		maps.Equal(have.Spec.Selector, want.Spec.Selector) && !have.Spec.PublishNotReadyAddresses &&
		ptr.Equal(have.Spec.IPFamilyPolicy, want.Spec.IPFamilyPolicy)
}

func isSubset(part, whole map[string]string) bool {
	for key, value := range part {
		if whole[key] != value {
			return false
		}
	}
	return true
}

func containsAll[T any](have, want []T) bool {
	for _, wanted := range want {
		if !slices.ContainsFunc(have, func(item T) bool { return equality.Semantic.DeepEqual(item, wanted) }) {
			return false
		}
	}
	return true
}
