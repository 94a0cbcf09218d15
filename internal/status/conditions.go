// Package status computes, as pure functions, what poolwarden publishes on a
// PoolUsage, on a picker Service and in a pool's status.parents.
package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Merge returns a copy of before with the conditions set. A condition keeps its
// transition time while its status stays the same, unless it brings its own.
func Merge(before []metav1.Condition, conditions ...metav1.Condition) []metav1.Condition {
	merged := slices.Clone(before)
	for _, condition := range conditions {
		meta.SetStatusCondition(&merged, condition)
		if !condition.LastTransitionTime.IsZero() {
			meta.FindStatusCondition(merged, condition.Type).LastTransitionTime = condition.LastTransitionTime
		}
	}
	return merged
}

// bounded cuts a message that quotes someone else's, which may be as long as ours may be.
func bounded(message string) string {
	runes := []rune(message)
	return string(runes[:min(len(runes), 1024)])
}
