package admission

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestAnOverrideLeavesARecord(t *testing.T) {
	s := together(t)
	p, idle := s.servePath(fixture.NewPath(s.Namespace)), fixture.Pool(s.Namespace, "idle", "")
	s.Create(idle)
	s.setMode(v1alpha1.ModeNone, idle)
	s.silent(s.alice.delete(idle))

	for _, name := range []string{"bob", "carol", "dave"} {
		s.refused(s.as(name).delete(p.Pool))
	}
	for _, name := range []string{"bob", "carol", "dave"} {
		s.awaitEvent(p.Pool, events.DeletionRefused, name)
	}

	for _, object := range []client.Object{p.Gateway, p.Config, p.Servers, p.Service, p.Pool} {
		s.setMode(v1alpha1.ModeNone, object)
		s.awaitEvent(object, events.ProtectionLowered, "from strict to none by alice")
	}
	namespace := s.namespace()
	s.setMode(v1alpha1.ModeHold, namespace)
	s.awaitEvent(namespace, events.ProtectionLowered, "from strict to hold by alice")

	s.warned(s.as("rehearsal").delete(p.Pool, client.DryRunAll), "is in use")
	for _, object := range []client.Object{p.Servers, p.Pool} {
		s.warned(s.alice.delete(object), "/chat")
		s.Eventually(s.Events).WithArguments(object, events.DeletionUnprotected).Should(ConsistOf(HaveField("Message", And(ContainSubstring("alice"), ContainSubstring("/chat")))))
	}
	s.Expect(shared.operator.Log()).To(MatchRegexp(`reason=DeletionUnprotected about="InferencePool %s/llama" user=alice`, s.Namespace))
	s.Expect(s.counter(s.metricsOf(shared.operator), "poolwarden_overrides_total", `kind="Deployment",reason="DeletionUnprotected"`)).To(BeNumerically(">=", 1))
	for _, reason := range []string{events.ProtectionLowered, events.DeletionUnprotected} {
		s.Expect(s.Events(idle, reason)).To(BeEmpty(), "nothing used it")
	}
}
