package kinds

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// ServiceKind is the core Service.
var ServiceKind = &Kind{
	Name: "Service", Plural: "services", Versions: []string{"v1"}, BuiltIn: true, Cached: true, Finalized: true,
	Guard: Guard{OnEdit: "oldObject.metadata.?labels[?'" + v1alpha1.RoleLabel + "'].orValue('') == '" + v1alpha1.RolePicker + "' && " + specChanged, Reads: []*Kind{PodKind}},
}

func init() { register(ServiceKind, &corev1.Service{}, &corev1.ServiceList{}, summarizeService) }

// Service summarizes a Service, which may or may not be a picker.
type Service struct {
	Object

	ExternalName bool
	Selector     Labels
	// Ports has the port numbers, and targets the number that each leads to, or 0 for a named one.
	Ports, targets []int32
	// Observed counts its endpoints. It is set only where a graph has been told to go by that.
	Observed *v1alpha1.EndpointCounts
	// Conditions are the ones that poolwarden wrote.
	Conditions []metav1.Condition
}

// ourReasons tells poolwarden's conditions from another controller's of the same type.
var ourReasons = map[string][]string{
	v1alpha1.ConditionInUse: {
		v1alpha1.ReasonReferencedByRoutes, v1alpha1.ReasonPinned, v1alpha1.ReasonExported, v1alpha1.ReasonNotInUse, v1alpha1.ReasonUnreadable,
	},
	v1alpha1.ConditionDeletionBlocked: {v1alpha1.ReasonHeld, v1alpha1.ReasonRefused, v1alpha1.ReasonNotBlocked, v1alpha1.ReasonReleaseFailed},
}

// ServiceOf summarizes a Service.
func ServiceOf(service *corev1.Service) *Service { return ServiceKind.Summarize(service).(*Service) }

// ReservedFor says whose a Service is, if it is one that no pool can make its picker, and so put a finalizer on.
// It goes by the name alone, so that no label can take a real picker's protection away.
func ReservedFor(service Ref) string {
	switch {
	case service.Namespace == metav1.NamespaceDefault && service.Name == "kubernetes":
		return "the API server's own Service"
	case v1alpha1.IsShadowServiceName(service.Name):
		return "the shadow Service of a pool"
	default:
		return ""
	}
}

// TargetOf returns the number that a port leads to, as a list that is empty if that is not known.
func (s *Service) TargetOf(port int32) []int32 {
	if at := slices.Index(s.Ports, port); at >= 0 && at < len(s.targets) && s.targets[at] != 0 {
		return s.targets[at : at+1]
	}
	return nil
}

func summarizeService(meta Object, service *corev1.Service) *Service {
	summary := &Service{Object: meta, ExternalName: service.Spec.Type == corev1.ServiceTypeExternalName, Selector: LabelsOf(service.Spec.Selector)}
	for _, port := range service.Spec.Ports {
		target := port.TargetPort.IntVal
		if port.TargetPort.StrVal == "" {
			target = cmp.Or(target, port.Port)
		}
		summary.Ports, summary.targets = append(summary.Ports, port.Port), append(summary.targets, target)
	}
	for _, condition := range service.Status.Conditions {
		if slices.Contains(ourReasons[condition.Type], condition.Reason) {
			summary.Conditions = append(summary.Conditions, condition)
		}
	}
	return summary
}
