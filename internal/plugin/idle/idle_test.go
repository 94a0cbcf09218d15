package idle

import (
	"testing"

	. "github.com/onsi/gomega"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestServersThatAPoolOfTheOldGroupUsesAreNotIdle(t *testing.T) {
	g, path := NewWithT(t), fixture.NewPath("models")
	path.Route.Spec.Rules[0].BackendRefs[0].Group = new(gatewayv1.Group(kinds.OldPoolGroup))
	var cluster graph.Memory
	cluster.Put(fixture.Nodes(append(path.Objects(), fixture.OldPoolOf("models", "llama", "epp"))...)...)

	r, err := find(&plugin.View{Graph: &cluster}, inventory{}, "models")

	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.Items).To(HaveExactElements(HaveField("Ref", kinds.PoolKind.Ref("models", "llama"))))
	g.Expect(r.Items[0].Servers).To(BeEmpty())
}
