package status

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestThePickerOfAPoolOfTheOldGroupIsListed(t *testing.T) {
	g, picker := NewWithT(t), fixture.Service("models", "epp")
	picker.Finalizers = []string{v1alpha1.Finalizer}
	var cluster graph.Memory
	cluster.Put(fixture.Nodes(picker, fixture.OldPoolOf("models", "llama", "epp"))...)

	r, err := list(&plugin.View{Graph: &cluster}, "models")

	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.Items).To(HaveExactElements(HaveField("Ref", kinds.ServiceKind.Ref("models", "epp"))))
}
