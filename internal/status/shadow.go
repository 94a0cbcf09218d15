package status

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/internal/text"
)

const shadowReady = v1alpha1.ConditionShadowServiceReady

// Shadow returns ShadowServiceReady for what came of ensuring a pool's shadow Service.
func Shadow(pool *kinds.Pool, err error) metav1.Condition {
	service := kinds.Ref{Kind: kinds.ServiceKind, Namespace: pool.Namespace, Name: v1alpha1.ShadowServiceName(pool.Name)}
	reason := v1alpha1.ReasonWriteFailed
	switch {
	case err == nil:
		return policy.Condition(shadowReady, true, v1alpha1.ReasonReady, service.String()+" selects the pool's Pods.")
	case errors.Is(err, shadow.ErrNameTaken):
		reason = v1alpha1.ReasonNameConflict
	case errors.Is(err, shadow.ErrTerminating):
		reason = v1alpha1.ReasonTerminating
	}
	return policy.Condition(shadowReady, false, reason, text.OneLine(service.String()+": "+err.Error()))
}

// NoShadow returns ShadowServiceReady for a pool that is not meant to have one.
func NoShadow() metav1.Condition {
	return policy.Condition(shadowReady, false, v1alpha1.ReasonNotWanted, "The pool has no shadow Service now, by --shadow-services or because its namespace is going.")
}

// ShadowAwaitsPicker returns ShadowServiceReady while the picker Service is given time to be created first.
// A failure to write it that is on record stands, so that a new leader's wait causes no write.
func ShadowAwaitsPicker(before []metav1.Condition) metav1.Condition {
	if condition := ShadowAsBefore(before); condition.Reason == v1alpha1.ReasonWriteFailed {
		return condition
	}
	return policy.Unknown(shadowReady, v1alpha1.ReasonPending, "The shadow Service waits a moment for the picker Service, so as not to take its place in a quota.")
}

// ShadowAsBefore returns ShadowServiceReady when nothing new has been learned.
func ShadowAsBefore(before []metav1.Condition) metav1.Condition {
	if condition := meta.FindStatusCondition(before, shadowReady); condition != nil {
		return *condition
	}
	return policy.Unknown(shadowReady, v1alpha1.ReasonPending, "The shadow Service has not been written yet.")
}
