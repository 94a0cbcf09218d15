package v1alpha1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
)

// conditionSet manages every condition of a PoolUsage. Ready follows these three, and the others only inform.
var conditionSet = apis.NewLivingConditionSet(ConditionResolvedRefs, ConditionPickerReady, ConditionEndpointsReady)

// SetConditions records the given conditions, keeps the others, and updates Ready.
// When several keep the pool from being ready, Ready repeats the first that is False.
// Transition times follow the rule of MergeConditions.
func (s *PoolUsageStatus) SetConditions(conditions ...metav1.Condition) {
	s.Conditions = MergeConditions(s.Conditions, conditions...)
	var managed conditionList
	manager := conditionSet.Manage(&managed)
	// The manager gives Ready the reason of the condition that was marked last.
	for _, c := range slices.Backward(s.Conditions) {
		switch conditionType := apis.ConditionType(c.Type); {
		case conditionType == apis.ConditionReady:
		case c.Status == metav1.ConditionTrue:
			manager.MarkTrueWithReason(conditionType, c.Reason, "%s", c.Message)
		case c.Status == metav1.ConditionFalse:
			manager.MarkFalse(conditionType, c.Reason, "%s", c.Message)
		default:
			manager.MarkUnknown(conditionType, c.Reason, "%s", c.Message)
		}
	}
	manager.InitializeConditions()
	for _, c := range managed {
		reason, message := ReasonPending, "Not every condition has been observed."
		if c.Status == corev1.ConditionTrue && c.Type == apis.ConditionReady {
			reason, message = ReasonReady, "ResolvedRefs, PickerReady and EndpointsReady are all True."
		} else if c.Reason != "" {
			reason, message = c.Reason, c.Message
		}
		meta.SetStatusCondition(&s.Conditions, metav1.Condition{
			Type: string(c.Type), Status: metav1.ConditionStatus(c.Status), Reason: reason, Message: message,
		})
	}
}

// MergeConditions returns a copy of before with the conditions set. A condition keeps
// its transition time while its status stays the same, unless it brings its own.
func MergeConditions(before []metav1.Condition, conditions ...metav1.Condition) []metav1.Condition {
	merged := slices.Clone(before)
	for _, condition := range conditions {
		meta.SetStatusCondition(&merged, condition)
		if !condition.LastTransitionTime.IsZero() {
			meta.FindStatusCondition(merged, condition.Type).LastTransitionTime = condition.LastTransitionTime
		}
	}
	return merged
}

// conditionList is the form that the manager works on. What is stored is the
// standard metav1.Condition, the same as on Services and pools.
// +kubebuilder:object:generate=false
type conditionList apis.Conditions

func (l *conditionList) GetConditions() apis.Conditions      { return apis.Conditions(*l) }
func (l *conditionList) SetConditions(items apis.Conditions) { *l = conditionList(items) }
