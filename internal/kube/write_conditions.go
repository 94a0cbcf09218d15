package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// conditionPatch sets a condition or, as a strategic merge directive, deletes one.
type conditionPatch struct {
	*metav1.Condition

	Type      string `json:"type"`
	Directive string `json:"$patch,omitempty"`
}

// WriteServiceConditions makes these poolwarden's conditions on a Service. Others' conditions stay.
func WriteServiceConditions(ctx context.Context, c client.Client, service *kinds.Service, conditions []metav1.Condition) error {
	var patch struct {
		Metadata lock `json:"metadata"`
		Status   struct {
			Conditions []conditionPatch `json:"conditions"`
		} `json:"status"`
	}
	patch.Metadata.ResourceVersion = service.ResourceVersion
	for _, condition := range conditions {
		patch.Status.Conditions = append(patch.Status.Conditions, conditionPatch{Condition: &condition, Type: condition.Type})
	}
	for _, old := range service.Conditions {
		if meta.FindStatusCondition(conditions, old.Type) == nil {
			patch.Status.Conditions = append(patch.Status.Conditions, conditionPatch{Type: old.Type, Directive: "delete"})
		}
	}
	if len(patch.Status.Conditions) == 0 {
		return nil
	}
	return patchStatus(ctx, c, service.Ref, types.StrategicMergePatchType, patch)
}
