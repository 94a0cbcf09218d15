// Package shadow keeps each pool's headless Service, which gives the pool a DNS
// name, a scrape target and EndpointSlices.
package shadow

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Desired returns a pool's shadow Service. The pool's own labels are left out:
// they would hand the Service to whatever prunes by them.
func Desired(pool *kinds.Pool, poolUsage types.UID) *corev1.Service {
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
