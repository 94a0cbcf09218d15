package plugin

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

func TestAPredictionYieldsToAFaultOfProtection(t *testing.T) {
	for reason, want := range map[string]policy.Outcome{"WebhookUnreachable": outcomeUnknown, "ModeNone": policy.Refuse} {
		pool := &kinds.Pool{Object: kinds.Object{Ref: kinds.PoolKind.Ref("models", "qwen"), UID: "1", Pin: new("batch")}}
		var g graph.Memory
		g.Put(pool, &kinds.PoolUsage{Object: kinds.Object{Ref: kinds.PoolUsageKind.Ref("models", "qwen")}, Status: v1alpha1.PoolUsageStatus{
			PoolUID: pool.UID, Conditions: []metav1.Condition{{Type: "Protected", Status: metav1.ConditionFalse, Reason: reason}},
		}})
		view := &View{Graph: &g}
		if got := view.Predict(graph.Users(view, pool.Object)); got.Outcome != want {
			t.Errorf("%s: got %v, want %s", reason, got, want)
		}
	}
}

func TestAdviceOnAnUnreadablePoolEndsEitherExport(t *testing.T) {
	pool := standInFor(&kinds.PoolUsage{Object: kinds.Object{Ref: kinds.PoolUsageKind.Ref("models", "qwen")}, Status: v1alpha1.PoolUsageStatus{
		PoolUID: "1", Conditions: []metav1.Condition{{Type: v1alpha1.ConditionInUse, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonExported}},
	}})
	want := "kubectl annotate inferencepool/qwen -n models " + v1alpha1.ExportAnnotation + "- " + v1alpha1.GKEExportAnnotation + "-"
	if steps := policy.Unblock(graph.Users(&graph.Memory{}, pool.Object)); len(steps) != 1 || steps[0].Command != want {
		t.Errorf("got %v, want %s", steps, want)
	}
}
