package harness

import (
	"encoding/json"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// AwaitServing waits until a pool's condition Serving has a reason, and checks that its status goes with that.
func (s *Scenario) AwaitServing(pool *inferencev1.InferencePool, reason string) {
	s.T.Helper()
	status := metav1.ConditionFalse
	if reason == v1alpha1.ReasonNoProblemFound {
		status = metav1.ConditionTrue
	}
	s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionServing, reason).Status).To(Equal(status))
}

// AwaitCause waits until the first problem that kubectl poolwarden why finds for a route has a reason.
func (s *Scenario) AwaitCause(route *gatewayv1.HTTPRoute, reason string) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		out, err := s.In(route.Namespace).Try("kubectl", "poolwarden", "why", "httproute/"+route.Name, "--output=json")
		g.Expect(err).NotTo(HaveOccurred())
		var report struct {
			Problems []struct {
				Reason string `json:"reason"`
			} `json:"problems"`
		}
		g.Expect(json.Unmarshal([]byte(out), &report)).To(Succeed(), out)
		g.Expect(report.Problems).NotTo(BeEmpty(), out)
		g.Expect(report.Problems[0].Reason).To(Equal(reason), out)
	}).Should(Succeed())
}
