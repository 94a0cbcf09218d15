package envtest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// cost returns the requests about the test's namespace that an operation causes, once all has settled.
func (o operator) cost(s *test, operation func()) []string {
	s.T.Helper()
	concerns := func(r controlplane.Request) bool { return r.Namespace == s.Namespace }
	before := len(o.requests(concerns))
	operation()
	o.settle(s)
	var calls []string
	for _, r := range o.requests(concerns)[before:] {
		calls = append(calls, strings.TrimSuffix(fmt.Sprintf("%s %s/%s", r.Verb, r.Resource, r.Subresource), "/"))
	}
	return calls
}

// The lists below are the figures in docs/performance.md. A check that lists
// also reads the pool CRD, which belongs to no namespace.
func TestRequestsPerOperation(t *testing.T) {
	t.Cleanup(func() { NewWithT(t).Expect(cluster.RemoveWebhooks(context.Background())).To(Succeed()) })
	o, s := operateIn(t, cluster, cluster.StartOperatorWithWebhooks), newTest(t)
	pool, picker := fixture.Pool(s.Namespace, "llama", "epp"), fixture.Service(s.Namespace, "epp")
	route := fixture.HTTPRoute(s.Namespace, "chat", pool)

	s.Expect(o.cost(s, func() {
		s.Create(picker, fixture.HTTPRoute(s.Namespace, "unrelated", fixture.Service(s.Namespace, "web")))
	})).
		To(BeEmpty(), "unrelated objects")

	s.Expect(o.cost(s, func() { s.Create(pool) })).To(ConsistOf(
		"patch inferencepools", "patch services", "patch services/status", "create poolusages", "patch services", "update poolusages/status",
	), "a new pool")

	s.Expect(o.cost(s, func() {
		s.Create(route)
		s.Eventually(s.Events).WithArguments(pool, "InUse").ShouldNot(BeEmpty())
		s.Eventually(s.Events).WithArguments(picker, "InUse").ShouldNot(BeEmpty())
	})).To(ConsistOf("update poolusages/status", "patch services/status", "create events", "create events"), "its first route")

	s.Expect(o.cost(s, func() {
		s.Expect(cluster.Client.Delete(t.Context(), pool, client.DryRunAll)).To(MatchError(ContainSubstring("in use")))
	})).
		To(ConsistOf("get namespaces", "get httproutes"), "a refusal, before it is noted")

	s.Update(pool, annotate(pool, v1alpha1.ProtectionAnnotation, "hold"))
	s.awaitStatus(pool, HaveField("Mode", v1alpha1.ModeHold))
	s.Eventually(s.Events).WithArguments(pool, "ProtectionLowered").ShouldNot(BeEmpty())
	check := []string{"get namespaces", "list httproutes", "list grpcroutes", "list referencegrants"}
	s.Expect(o.cost(s, func() {
		s.deleteHeld(pool)
		s.awaitParents(pool, entryFor(pool.Name))
	})).To(ConsistOf(append(append(check, check...), "update poolusages/status", "patch inferencepools/status", "create events")), "a held delete")

	release := o.cost(s, func() {
		s.Delete(route)
		s.AwaitGone(pool, scenario.PoolUsage(pool))
		s.awaitNoFinalizer(picker)
	})
	release = slices.DeleteFunc(release, func(call string) bool { return strings.HasSuffix(call, "/status") || call == "create events" })
	s.Expect(release[0]).To(Equal("patch inferencepools"), "a release reads nothing first")
	s.Expect(release).NotTo(ContainElement("list httproutes"))
}

func TestNothingIsWrittenAtRestOrAcrossARestart(t *testing.T) {
	o, s := operate(t), newTest(t)
	pool, picker := s.protectedPool()
	s.runPod("server", "llama", "192.0.2.1")
	s.runPod("epp", "epp", "192.0.2.2")
	s.route("chat", pool)
	s.AwaitCondition(pool, v1alpha1.ConditionReady, v1alpha1.ReasonReady)
	s.deleteHeld(pool)
	s.awaitParents(pool, entryFor(pool.Name))
	s.AwaitCondition(picker, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	o.settle(s)
	s.Expect(o.cost(s, func() {})).To(BeEmpty())
	s.Expect(o.Stop()).To(Succeed())

	o = operate(t)
	o.settle(s)
	s.Expect(o.requests(func(r controlplane.Request) bool { return r.Namespace == s.Namespace && r.IsWrite() })).To(BeEmpty())
}
