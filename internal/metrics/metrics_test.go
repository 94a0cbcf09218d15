package metrics

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/policy"
)

func TestEachOverrideHasASeriesBeforeItsFirstRequest(t *testing.T) {
	g := NewWithT(t)
	server, err := kube.Connect(&rest.Config{}) // The cache is never started.
	g.Expect(err).NotTo(HaveOccurred())
	m := New(evidence.NewCache(server), policy.Policy{}, &health.State{})
	for _, reason := range []string{events.DeletionUnprotected, events.ProtectionLowered, events.PathCut} {
		g.Expect(m.overrides.DeleteLabelValues("Deployment", reason)).To(BeTrue(), reason)
	}
}
