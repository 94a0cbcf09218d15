package v1alpha1

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func dependents(resolved, picker, endpoints metav1.ConditionStatus) []metav1.Condition {
	return []metav1.Condition{
		{Type: ConditionResolvedRefs, Status: resolved, Reason: "Refs", Message: "100%"},
		{Type: ConditionPickerReady, Status: picker, Reason: "Picker", Message: "100%"},
		{Type: ConditionEndpointsReady, Status: endpoints, Reason: "Endpoints", Message: "100%"},
		{Type: ConditionShadowServiceReady, Status: metav1.ConditionFalse, Reason: "Shadow"},
	}
}

func TestReady(t *testing.T) {
	const yes, no, unknown = metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown
	for name, tc := range map[string]struct {
		conditions []metav1.Condition
		status     metav1.ConditionStatus
		reason     string
	}{
		"the shadow Service plays no part": {dependents(yes, yes, yes), yes, ReasonReady},
		"one is false":                     {dependents(yes, yes, no), no, "Endpoints"},
		"the first false one speaks":       {dependents(no, no, no), no, "Refs"},
		"also after a true one":            {dependents(yes, no, no), no, "Picker"},
		"false beats unknown":              {dependents(yes, no, unknown), no, "Picker"},
		"unknown":                          {dependents(yes, yes, unknown), unknown, "Endpoints"},
		"some are missing":                 {dependents(yes, yes, yes)[:1], unknown, "Pending"},
	} {
		t.Run(name, func(t *testing.T) {
			var status PoolUsageStatus
			status.SetConditions(tc.conditions...)
			got := meta.FindStatusCondition(status.Conditions, ConditionReady)
			if got.Status != tc.status || got.Reason != tc.reason || (got.Status == no && got.Message != "100%") {
				t.Errorf("got %+v, want %s (%s)", got, tc.status, tc.reason)
			}
		})
	}
}

func TestTheTransitionTimeMovesOnlyWithTheStatus(t *testing.T) {
	earlier := metav1.NewTime(time.Now().Add(-time.Hour))
	status := PoolUsageStatus{Conditions: []metav1.Condition{{Type: ConditionReady, Status: metav1.ConditionFalse, Reason: "Other", LastTransitionTime: earlier}}}
	status.SetConditions(dependents(metav1.ConditionFalse, metav1.ConditionTrue, metav1.ConditionTrue)...)
	if got := status.Conditions[0]; got.LastTransitionTime != earlier || got.Reason != "Refs" {
		t.Errorf("after a new reason: %+v", got)
	}
	status.SetConditions(dependents(metav1.ConditionTrue, metav1.ConditionTrue, metav1.ConditionTrue)...)
	if got := status.Conditions[0]; !earlier.Before(&got.LastTransitionTime) {
		t.Errorf("after a new status: %+v", got)
	}
}
