package why

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// explained returns the report on one of some objects, and its text.
func explained(t *testing.T, target kinds.Ref, objects ...client.Object) (*report, string) {
	t.Helper()
	var cluster graph.Memory
	cluster.Put(fixture.Nodes(objects...)...)
	r := &report{}
	NewWithT(t).Expect(r.explain(&plugin.View{Graph: &cluster}, target)).To(Succeed())
	var page output.Page
	r.WriteText(&page)
	return r, page.String()
}

func TestEndpointsAreThePodsWithAnAddress(t *testing.T) {
	g := NewWithT(t)
	leaving, pending, done := fixture.Pod("models", "b", "llama", "192.0.2.2"), fixture.Pod("models", "c", "llama", ""), fixture.Pod("models", "d", "llama", "192.0.2.4")
	leaving.DeletionTimestamp = new(metav1.Now())
	pending.Status = corev1.PodStatus{Phase: corev1.PodPending}
	done.Status.Phase = corev1.PodSucceeded

	r, printed := explained(t, kinds.PoolKind.Ref("models", "llama"), fixture.Pool("models", "llama", ""),
		leaving, pending, done, fixture.Pod("models", "a", "llama", "192.0.2.1"), fixture.Pod("models", "e", "other", "192.0.2.5"))

	g.Expect(json.Marshal(r.Pools[0].Endpoints)).To(MatchJSON(`{
		"items": [
			{"name": "a", "address": "192.0.2.1", "ready": true},
			{"name": "b", "address": "192.0.2.2", "ready": false, "trouble": "Terminating"}
		],
		"waiting": [{"name": "c", "ready": false, "trouble": "Pending"}]
	}`))
	g.Expect(printed).To(ContainSubstring("Model servers: 1 of 3 ready"))
	g.Expect(printed).To(ContainSubstring("── c, not ready: Pending"))
}

func TestAWorkloadBehindAPoolOfTheOldGroupIsInUse(t *testing.T) {
	path := fixture.NewPath("models")
	path.Route.Spec.Rules[0].BackendRefs[0].Group = new(gatewayv1.Group(kinds.OldPoolGroup))

	_, printed := explained(t, kinds.DeploymentKind.Ref("models", "llama"), fixture.OldPoolOf("models", "llama", "epp"), path.Route, path.Gateway, path.Servers)

	NewWithT(t).Expect(printed).To(HavePrefix("Deployment models/llama is in use"))
}

func TestARouteThatReachesAWorkloadThroughTwoPoolsIsOneUser(t *testing.T) {
	g := NewWithT(t)
	path, canary := fixture.NewPath("models"), fixture.Pool("models", "canary", "epp")
	path.Route.Spec.Rules = fixture.Rules(canary, path.Pool)
	path.Route.Spec.Rules[0].BackendRefs[0].Weight = new(int32(0))

	r, printed := explained(t, kinds.DeploymentKind.Ref("models", "epp"), append(path.Objects(), canary)...)

	g.Expect(r.Routes).To(Equal([]plugin.User{{Ref: kinds.HTTPRouteKind.Ref("models", "chat"), Via: "llama"}}))
	g.Expect(strings.Count(printed, "── Gateway models/edge")).To(Equal(1), printed)
	g.Expect(printed).To(ContainSubstring("Sends to InferencePool models/canary, with weight 0"))
}
