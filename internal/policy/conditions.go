package policy

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// RefusalLifetime is how long a refused delete shows in DeletionBlocked.
const RefusalLifetime = 15 * time.Minute

// Condition builds a condition that is True or False.
func Condition(conditionType string, status bool, reason, message string) metav1.Condition {
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	if status {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// Unknown builds a condition that is neither.
func Unknown(conditionType, reason, message string) metav1.Condition {
	return metav1.Condition{Type: conditionType, Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

// Conditions returns InUse and DeletionBlocked.
func (p Policy) Conditions(u graph.Usage, before []metav1.Condition, now time.Time) []metav1.Condition {
	return []metav1.Condition{InUse(u), p.DeletionBlocked(u, before, now)}
}

// InUse returns the InUse condition.
func InUse(u graph.Usage) metav1.Condition {
	reason := v1alpha1.ReasonReferencedByRoutes
	switch {
	case len(u.Routes) > 0:
	case len(u.Pinned) > 0:
		reason = v1alpha1.ReasonPinned
	case len(u.Exported) > 0:
		reason = v1alpha1.ReasonExported
	case len(u.Gaps) > 0:
		return Unknown(v1alpha1.ConditionInUse, v1alpha1.ReasonUnreadable, text.OneLine(u.Gaps[0].Err.Error()))
	default:
		return Condition(v1alpha1.ConditionInUse, false, v1alpha1.ReasonNotInUse, "Nothing uses it.")
	}
	return Condition(v1alpha1.ConditionInUse, true, reason, strings.Join(usedBy(u), " "))
}

// DeletionBlocked returns the DeletionBlocked condition. A refusal or a failed release is
// on record only in the conditions written before, so one that still applies is carried over.
func (p Policy) DeletionBlocked(u graph.Usage, before []metav1.Condition, now time.Time) metav1.Condition {
	switch noted := meta.FindStatusCondition(before, v1alpha1.ConditionDeletionBlocked); {
	case p.Holds(u):
		held := Condition(v1alpha1.ConditionDeletionBlocked, true, v1alpha1.ReasonHeld,
			fmt.Sprintf("Deleted, and held until its last user goes. %s See: kubectl poolwarden why %s", strings.Join(usedBy(u), " "), u.Target.Arguments()))
		held.LastTransitionTime = *u.Target.DeletedAt
		return held
	case p.Protects(u) && u.InUse() && RefusalExpiresIn(before, now) > 0:
		return *noted
	case p.Releases(u) && noted != nil && noted.Reason == v1alpha1.ReasonReleaseFailed:
		return *noted
	case p.Releases(u):
		return Condition(v1alpha1.ConditionDeletionBlocked, false, v1alpha1.ReasonNotBlocked,
			"Deleted, with no known user. The finalizer goes once the API server confirms that.")
	default:
		return Condition(v1alpha1.ConditionDeletionBlocked, false, v1alpha1.ReasonNotBlocked,
			strings.TrimSpace("No delete is waiting. "+p.Protection(u.Target, u.Namespace).Warning))
	}
}

// Refused is the note of a refused delete. Its transition time is that of the refusal.
func Refused(username string, at time.Time) metav1.Condition {
	refused := Condition(v1alpha1.ConditionDeletionBlocked, true, v1alpha1.ReasonRefused,
		fmt.Sprintf("A delete by %s was refused, because it is in use.", text.OneLine(username)))
	refused.LastTransitionTime = metav1.NewTime(at).Rfc3339Copy()
	return refused
}

// ReleaseFailed is the note that the finalizer of a deleted object cannot be removed. Its transition time is that of the delete.
func ReleaseFailed(target kinds.Object, cause string) metav1.Condition {
	failed := Condition(v1alpha1.ConditionDeletionBlocked, true, v1alpha1.ReasonReleaseFailed, "Deleted, but the finalizer could not be removed: "+cause)
	failed.LastTransitionTime = *target.DeletedAt
	return failed
}

// RefusalExpiresIn returns how much longer the conditions' note of a refusal applies, or 0.
func RefusalExpiresIn(conditions []metav1.Condition, now time.Time) time.Duration {
	blocked := meta.FindStatusCondition(conditions, v1alpha1.ConditionDeletionBlocked)
	if blocked == nil || blocked.Reason != v1alpha1.ReasonRefused {
		return 0
	}
	return max(0, blocked.LastTransitionTime.Add(RefusalLifetime).Sub(now))
}
