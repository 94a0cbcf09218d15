package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestServing(t *testing.T) {
	operate(t)
	healthy := func(s *test) *fixture.Path {
		p := fixture.NewPath(s.Namespace)
		for _, object := range p.Objects() {
			s.Expect(fixture.CreateWithStatus(s.T.Context(), cluster.Client, object)).To(Succeed())
		}
		s.AwaitCondition(p.Pool, v1alpha1.ConditionServing, v1alpha1.ReasonNoProblemFound)
		return p
	}
	serving := func(s *test, p *fixture.Path, reason string) string {
		s.T.Helper()
		return s.AwaitCondition(p.Pool, v1alpha1.ConditionServing, reason).Message
	}

	inParallel(t, "follows the workloads", func(s *test) {
		p := healthy(s)
		s.UpdateStatus(p.Servers, func() { p.Servers.Status.ReadyReplicas = 0 })
		s.Expect(serving(s, p, v1alpha1.ReasonNoReadyReplicas)).To(ContainSubstring("Deployment " + s.Namespace + "/llama"))
		s.Update(p.Servers, func() { p.Servers.Spec.Replicas = new(int32(0)) })
		serving(s, p, v1alpha1.ReasonScaledToZero)
		s.Update(p.Picker, func() { p.Picker.Spec.Template.Spec.Containers[0].Args[1] = "other" })
		serving(s, p, v1alpha1.ReasonPickerServesOtherPool)
		s.awaitStatus(p.Pool, HaveField("Problems", HaveExactElements(HaveField("Object.Name", "epp"), HaveField("Reason", v1alpha1.ReasonScaledToZero))))
		s.Expect(s.Kubectl("get", "poolusages")).To(MatchRegexp(`AGE +SERVING\n.* False\n`))
	})
	inParallel(t, "names the nearest workload, also one that comes later", func(s *test) {
		p := healthy(s)
		s.Update(p.Pool, func() { p.Pool.Spec.Selector.MatchLabels["app"] = "llama-70b" })
		s.Expect(serving(s, p, v1alpha1.ReasonSelectorMatchesNothing)).To(ContainSubstring("which has app=llama."))
		s.Create(fixture.Deployment(s.Namespace, "large", "llama-70", fixture.TargetPort))
		s.awaitStatus(p.Pool, HaveField("Problems", ContainElement(HaveField("Message", ContainSubstring("which has app=llama-70.")))))
	})
	inParallel(t, "sees Pods that belong to no workload", func(s *test) {
		p := healthy(s)
		s.Delete(p.Servers)
		serving(s, p, v1alpha1.ReasonSelectorMatchesNothing)
		s.runPod("bare", "llama", "192.0.2.1")
		serving(s, p, v1alpha1.ReasonNoProblemFound)
	})
	inParallel(t, "a suspicion turns no condition False", func(s *test) {
		p := healthy(s)
		s.Update(p.Pool, func() { p.Pool.Spec.TargetPorts[0].Number = 8001 })
		s.awaitStatus(p.Pool, HaveField("Problems", ConsistOf(HaveField("Reason", v1alpha1.ReasonPortNotDeclared))),
			HaveField("Conditions", ContainElement(HaveField("Reason", v1alpha1.ReasonNoProblemFound))))
	})
	inParallel(t, "fails for its routes only when none works", func(s *test) {
		p := healthy(s)
		lost, stranger := fixture.HTTPRoute(s.Namespace, "lost", p.Pool), fixture.HTTPRoute(s.NewNamespace().Name, "stranger", p.Pool)
		lost.Spec.ParentRefs = []gatewayv1.ParentReference{{Name: "absent"}}
		s.Create(stranger, lost)
		s.awaitStatus(p.Pool, HaveField("Problems", ConsistOf(HaveField("Reason", v1alpha1.ReasonGatewayNotFound))),
			HaveField("Conditions", ContainElement(HaveField("Reason", v1alpha1.ReasonNoProblemFound))))
		s.UpdateStatus(p.Route, func() {
			p.Route.Status.Parents = []gatewayv1.RouteParentStatus{{ParentRef: p.Route.Spec.ParentRefs[0], ControllerName: gatewayController, Conditions: []metav1.Condition{
				{Type: "ResolvedRefs", Status: metav1.ConditionFalse, Reason: "InvalidKind", Message: "no support for pools", LastTransitionTime: metav1.Now()},
			}}}
		})
		s.Expect(serving(s, p, v1alpha1.ReasonRouteRejected)).To(ContainSubstring("no support for pools"))
	})
	inParallel(t, "a held pool", func(s *test) {
		p := healthy(s)
		s.AwaitFinalizer(p.Pool)
		s.deleteHeld(p.Pool)
		serving(s, p, v1alpha1.ReasonPoolTerminating)
	})
}
