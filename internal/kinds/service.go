package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// ServiceKind is the core Service.
var ServiceKind = &Kind{Name: "Service", Plural: "services", Versions: []string{"v1"}, BuiltIn: true, Cached: true, Finalized: true}

func init() { register(ServiceKind, &corev1.Service{}, &corev1.ServiceList{}, summarizeService) }

// Service summarizes a Service, which may or may not be a picker.
type Service struct {
	Object

	ExternalName bool
	HasSelector  bool
	Ports        []int32
	// Conditions are the ones that poolwarden wrote.
	Conditions []metav1.Condition
}

// ourReasons tells poolwarden's conditions from another controller's of the same type.
var ourReasons = map[string][]string{
	v1alpha1.ConditionInUse: {
		v1alpha1.ReasonReferencedByRoutes, v1alpha1.ReasonPinned, v1alpha1.ReasonExported, v1alpha1.ReasonNotInUse, v1alpha1.ReasonUnreadable,
	},
	v1alpha1.ConditionDeletionBlocked: {v1alpha1.ReasonHeld, v1alpha1.ReasonRefused, v1alpha1.ReasonNotBlocked},
}

// ServiceOf summarizes a Service.
func ServiceOf(service *corev1.Service) *Service { return ServiceKind.Summarize(service).(*Service) }

func summarizeService(meta Object, service *corev1.Service) *Service {
	summary := &Service{Object: meta, ExternalName: service.Spec.Type == corev1.ServiceTypeExternalName, HasSelector: len(service.Spec.Selector) > 0}
	for _, port := range service.Spec.Ports {
		summary.Ports = append(summary.Ports, port.Port)
	}
	for _, condition := range service.Status.Conditions {
		if slices.Contains(ourReasons[condition.Type], condition.Reason) {
			summary.Conditions = append(summary.Conditions, condition)
		}
	}
	return summary
}
