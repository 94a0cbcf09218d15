//go:build e2e

package e2e_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

func TestUninstallLosesNoRequestAndLeavesNothing(t *testing.T) {
	s := harness.New(t, cluster)
	model := s.Deploy("llama")
	s.AwaitFinalizer(model.Pool, model.PickerService)
	s.AwaitCondition(model.PickerService, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	s.Expect(s.Traces()).To(ContainElements(
		"InferencePool/llama", "PoolUsage/llama", "Service/llama-picker", "Service/"+v1alpha1.ShadowServiceName("llama"),
		"Deployment/poolwarden", "Lease/poolwarden", "ClusterRole/poolwarden", "ValidatingWebhookConfiguration/poolwarden",
		"ValidatingWebhookConfiguration/poolwarden-paths",
	))
	traffic := s.Traffic(model.Route)

	start := time.Now()
	s.UninstallOperator()
	t.Logf("helm uninstall took %s", time.Since(start).Round(100*time.Millisecond))
	s.Eventually(s.Traces).Should(BeEmpty())
	traffic.ExpectNoLoss()

	for _, link := range model.Links() {
		s.Delete(link)
	}
	s.AwaitGone(model.Links()...)
}
