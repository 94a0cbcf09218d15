package envtest

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

const gatewayController = "example.com/gateway"

func (s *test) gateway(name string) *gatewayv1.Gateway {
	s.T.Helper()
	gateway := &gatewayv1.Gateway{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: name},
		Spec:       gatewayv1.GatewaySpec{GatewayClassName: "example", Listeners: []gatewayv1.Listener{{Name: "http", Port: 80, Protocol: gatewayv1.HTTPProtocolType}}},
	}
	s.Create(gateway)
	return gateway
}

// answer attaches a route to a Gateway, and writes its controller's answer.
func (s *test) answer(route *gatewayv1.HTTPRoute, gateway, controller string, accepted metav1.ConditionStatus) {
	s.T.Helper()
	parent := gatewayv1.ParentReference{Name: gatewayv1.ObjectName(gateway)}
	s.Update(route, func() { route.Spec.ParentRefs = []gatewayv1.ParentReference{parent} })
	s.UpdateStatus(route, func() {
		route.Status.Parents = []gatewayv1.RouteParentStatus{{ParentRef: parent, ControllerName: gatewayv1.GatewayController(controller), Conditions: []metav1.Condition{{
			Type: "Accepted", Status: accepted, Reason: "Judged", Message: "the listener says " + string(accepted), LastTransitionTime: metav1.Now(),
		}}}}
	})
}

func (s *test) awaitParents(pool *inferencev1.InferencePool, entries ...OmegaMatcher) {
	s.T.Helper()
	s.Await(pool, func(g Gomega) { g.Expect(pool.Status.Parents).To(HaveExactElements(entries)) })
}

// publicEntry matches our entry for the Gateway "public".
func publicEntry(accepted, resolved string) OmegaMatcher {
	return And(entryFor("public"), HaveField("ControllerName", BeEquivalentTo(v1alpha1.ControllerName)),
		HaveField("Conditions", HaveExactElements(HaveField("Reason", accepted), HaveField("Reason", resolved))))
}

func entryFor(gateway string) OmegaMatcher {
	return HaveField("ParentRef.Name", BeEquivalentTo(gateway))
}

func foreignEntry(gateway string) inferencev1.ParentStatus {
	return inferencev1.ParentStatus{ControllerName: "example.com/mesh", ParentRef: inferencev1.ParentReference{Name: inferencev1.ObjectName(gateway)}}
}

func TestPerGatewayStatus(t *testing.T) {
	o := operate(t, "--gateway-controller-name=example.com/another", "--gateway-controller-name="+gatewayController)
	accepted := func(s *test) (*inferencev1.InferencePool, *corev1.Service, *gatewayv1.HTTPRoute) {
		pool, picker := s.protectedPool()
		route := s.route("chat", pool)
		s.answer(route, s.gateway("public").Name, gatewayController, metav1.ConditionTrue)
		s.awaitParents(pool, publicEntry("Accepted", "ResolvedRefs"))
		return pool, picker, route
	}

	inParallel(t, "Accepted follows the routes", func(s *test) {
		pool, _, route := accepted(s)
		s.answer(s.route("elsewhere", pool), s.gateway("mesh").Name, "example.com/mesh", metav1.ConditionTrue)
		s.answer(route, "public", gatewayController, metav1.ConditionFalse)
		s.awaitParents(pool, publicEntry("HTTPRouteNotAccepted", "ResolvedRefs"))
		s.Expect(pool.Status.Parents[0].Conditions[0].Message).To(HaveSuffix("/chat: the listener says False"))

		second := s.route("second", pool)
		s.answer(second, "public", gatewayController, metav1.ConditionUnknown)
		s.awaitParents(pool, publicEntry("Pending", "ResolvedRefs"))
		s.answer(second, "public", gatewayController, metav1.ConditionTrue)
		s.awaitParents(pool, publicEntry("Accepted", "ResolvedRefs"))

		s.Delete(second)
		s.Update(route, func() { route.Spec.ParentRefs = nil }) // its status is now stale
		s.awaitParents(pool)
	})

	inParallel(t, "it follows the picker and the Gateway", func(s *test) {
		pool, picker, _ := accepted(s)
		s.Update(picker, func() {
			picker.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"}
		})
		s.awaitParents(pool, publicEntry("Accepted", "InvalidExtensionRef"))
		s.Kubectl("delete", "gateway/public")
		s.awaitParents(pool)
		s.gateway("public")
		s.awaitParents(pool, publicEntry("Accepted", "InvalidExtensionRef"))
	})

	inParallel(t, "others' entries keep their places, and the placeholder goes", func(s *test) {
		pool, _, route := accepted(s)
		placeholder := inferencev1.ParentStatus{ParentRef: inferencev1.ParentReference{Kind: "Status", Name: "default"}}
		s.UpdateStatus(pool, func() {
			pool.Status.Parents = []inferencev1.ParentStatus{foreignEntry("z"), placeholder, pool.Status.Parents[0], foreignEntry("a")}
		})
		s.answer(route, "public", gatewayController, metav1.ConditionFalse)
		s.awaitParents(pool, entryFor("z"), publicEntry("HTTPRouteNotAccepted", "ResolvedRefs"), entryFor("a"))
		s.Delete(route)
		s.awaitParents(pool, entryFor("z"), entryFor("a"))
	})

	inParallel(t, "the limit of 32 is respected, and a hold is reported first", func(s *test) {
		pool, _, _ := accepted(s)
		s.UpdateStatus(pool, func() {
			for i := range 31 {
				pool.Status.Parents = append(pool.Status.Parents, foreignEntry(fmt.Sprint("mesh-", i)))
			}
		})
		s.deleteHeld(pool)
		s.Await(pool, func(g Gomega) {
			g.Expect(pool.Status.Parents).To(And(HaveLen(32), ContainElement(entryFor("llama")), Not(ContainElement(entryFor("public")))))
		})
	})

	ourWrites := func(s *test) int {
		return len(o.requests(func(r controlplane.Request) bool {
			return r.Namespace == s.Namespace && r.Resource == "inferencepools" && r.Subresource == "status"
		}))
	}

	inParallel(t, "a writer that keeps and reorders entries draws no write", func(s *test) {
		pool, _, _ := accepted(s)
		before := ourWrites(s)
		s.UpdateStatus(pool, func() { pool.Status.Parents = append(pool.Status.Parents, foreignEntry("mesh")) })
		s.UpdateStatus(pool, func() { slices.Reverse(pool.Status.Parents) })
		o.settle(s)
		s.Expect(ourWrites(s)).To(Equal(before))
	})

	inParallel(t, "a writer that wipes entries is answered ever more slowly", func(s *test) {
		accepted(s)
		expectBackoff(s, &inferencev1.InferencePoolList{}, func(pool *inferencev1.InferencePool) bool {
			hadOurs := slices.ContainsFunc(pool.Status.Parents, func(entry inferencev1.ParentStatus) bool { return entry.ControllerName == v1alpha1.ControllerName })
			pool.Status.Parents = []inferencev1.ParentStatus{foreignEntry("mesh")}
			return hadOurs && cluster.Client.Status().Update(s.T.Context(), pool) == nil
		})
	})
}
