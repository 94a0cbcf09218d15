package harness

import (
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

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
