package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"knative.dev/pkg/apis"
)

// Condition types. A picker Service, and poolwarden's entry in a pool's
// status.parents, carry the first two; a PoolUsage carries all.
const (
	ConditionInUse              = "InUse"
	ConditionDeletionBlocked    = "DeletionBlocked"
	ConditionResolvedRefs       = "ResolvedRefs"
	ConditionPickerReady        = "PickerReady"
	ConditionEndpointsReady     = "EndpointsReady"
	ConditionShadowServiceReady = "ShadowServiceReady"
	ConditionReady              = "Ready"
)

// Reasons for InUse.
const (
	ReasonReferencedByRoutes = "ReferencedByRoutes"
	ReasonPinned             = "Pinned"
	ReasonExported           = "Exported"
	ReasonNotInUse           = "NotInUse"
	// ReasonUnreadable goes with Unknown: no user is known, but a kind that could hold one cannot be read.
	ReasonUnreadable = "Unreadable"
)

// Reasons for DeletionBlocked.
const (
	ReasonHeld       = "Held"
	ReasonRefused    = "Refused"
	ReasonNotBlocked = "NotBlocked"
)

// Reasons for ResolvedRefs, PickerReady, EndpointsReady and Ready.
const (
	ReasonReady              = "Ready"
	ReasonResolvedRefs       = "ResolvedRefs"
	ReasonNoPicker           = "NoPicker"
	ReasonPickerNotFound     = "PickerNotFound"
	ReasonPickerTerminating  = "PickerTerminating"
	ReasonPickerExternalName = "PickerExternalName"
	ReasonPickerPortNotFound = "PickerPortNotFound"
	ReasonUnsupportedPicker  = "UnsupportedPicker"
	ReasonPickerNotReady     = "PickerNotReady"
	ReasonNoReadyEndpoints   = "NoReadyEndpoints"
	// ReasonNoShadowService goes with Unknown: endpoints are counted through the shadow Service, and there is none.
	ReasonNoShadowService = "NoShadowService"
)

// Reasons for a problem with a route's reference to a pool.
const (
	ReasonPoolNotFound    = "PoolNotFound"
	ReasonPoolTerminating = "PoolTerminating"
	ReasonNotGranted      = "NotGranted"
	ReasonNearMiss        = "NearMiss"
)

// Reasons for ShadowServiceReady, besides ReasonReady.
const (
	ReasonNotWanted    = "NotWanted"
	ReasonNameConflict = "NameConflict"
	ReasonWriteFailed  = "WriteFailed"
	ReasonTerminating  = "Terminating"
	// ReasonPending goes with Unknown, on this or any other condition that has not been observed yet.
	ReasonPending = "Pending"
)

var readiness = apis.NewLivingConditionSet(ConditionResolvedRefs, ConditionPickerReady, ConditionEndpointsReady)

// SetConditions records the given conditions and derives Ready from them. When
// several keep the pool from being ready, Ready repeats the first that is False.
// A condition keeps its transition time while its status stays the same.
func (s *PoolUsageStatus) SetConditions(conditions ...metav1.Condition) {
	for _, condition := range conditions {
		meta.SetStatusCondition(&s.Conditions, condition)
	}
	meta.SetStatusCondition(&s.Conditions, ready(conditions))
}

func ready(conditions []metav1.Condition) metav1.Condition {
	manager := readiness.Manage(&conditionList{})
	// The manager reports the dependent that was marked last.
	for _, c := range slices.Backward(conditions) {
		switch conditionType := apis.ConditionType(c.Type); c.Status {
		case metav1.ConditionTrue:
			manager.MarkTrue(conditionType)
		case metav1.ConditionFalse:
			manager.MarkFalse(conditionType, c.Reason, "%s", c.Message)
		case metav1.ConditionUnknown:
			manager.MarkUnknown(conditionType, c.Reason, "%s", c.Message)
		}
	}
	if manager.IsHappy() {
		return metav1.Condition{Type: ConditionReady, Status: metav1.ConditionTrue, Reason: ReasonReady, Message: "The pool can serve."}
	}
	top := manager.GetTopLevelCondition()
	if top == nil || top.Reason == "" {
		return metav1.Condition{Type: ConditionReady, Status: metav1.ConditionUnknown, Reason: ReasonPending, Message: "Not every condition has been observed."}
	}
	return metav1.Condition{Type: ConditionReady, Status: metav1.ConditionStatus(top.Status), Reason: top.Reason, Message: top.Message}
}

// conditionList is the manager's working copy. What is stored is the standard
// metav1.Condition, the same as on Services and pools.
// +kubebuilder:object:generate=false
type conditionList struct{ items apis.Conditions }

func (l *conditionList) GetConditions() apis.Conditions      { return l.items }
func (l *conditionList) SetConditions(items apis.Conditions) { l.items = items }
