package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// limit sets a quota, and waits until it is in force.
func (s *test) limit(name corev1.ResourceName, count string) {
	s.T.Helper()
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "limit"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{name: resource.MustParse(count)}},
	}
	s.Create(quota)
	s.Await(quota, func(g Gomega) { g.Expect(quota.Status.Used).NotTo(BeEmpty()) })
}

func TestQuotas(t *testing.T) {
	operate(t)

	inParallel(t, "the last slot for a Service goes to a picker that comes after its pool", func(s *test) {
		s.limit(corev1.ResourceServices, "1")
		pool, picker := fixture.Pool(s.Namespace, "llama", "epp"), fixture.Service(s.Namespace, "epp")
		s.Create(pool)
		s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonPending).Message).To(ContainSubstring("waits a moment"))
		s.Create(picker)
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonWriteFailed)
	})

	inParallel(t, "a picker that never comes only delays the shadow", func(s *test) {
		pool := fixture.Pool(s.Namespace, "llama", "epp")
		s.Create(pool)
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
	})

	inParallel(t, "a pool that may have no PoolUsage says so, and is protected", func(s *test) {
		s.limit("count/poolusages.poolwarden.dev", "0")
		pool, _ := s.protectedPool()
		s.Eventually(s.Events).WithArguments(pool, events.PoolUsageFailed).Should(ConsistOf(HaveField("Message", ContainSubstring("exceeded quota"))))
	})
}
