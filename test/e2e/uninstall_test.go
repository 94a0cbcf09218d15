//go:build e2e

package e2e_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

// An upgrade to the same version comes first, because a test of its own would cost another rollout of the operator.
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

	s.AwaitGuard(model.Servers)
	expectPathWebhooksThroughout(s, func() {
		s.UpgradeOperator()
		s.RollBackOperator()
	})
	s.RunRefused("kubectl", "delete", "deployment/llama")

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

// expectPathWebhooksThroughout fails the test if a step empties or replaces the second webhook
// configuration. The operator would soon fill it in again, so only a watch can show that.
func expectPathWebhooksThroughout(s *harness.Scenario, step func()) {
	s.T.Helper()
	webhooks := harness.PathWebhooks()
	s.Expect(s.Refresh(webhooks)).To(Succeed())
	changes, err := s.Cluster.Client.Watch(s.T.Context(), &registrationv1.ValidatingWebhookConfigurationList{},
		client.MatchingFields{"metadata.name": webhooks.Name}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: webhooks.ResourceVersion}})
	s.Expect(err).NotTo(HaveOccurred())
	defer changes.Stop()

	step()

	// A change of our own marks the end of what there is to read.
	s.Annotate(webhooks, "example.com/last-change", s.Namespace)
	for version := ""; version != webhooks.ResourceVersion; {
		var change watch.Event
		s.Eventually(changes.ResultChan()).Should(Receive(&change))
		s.Expect(change.Type).To(Equal(watch.Modified))
		s.Expect(change.Object).To(HaveField("Webhooks", Not(BeEmpty())))
		version = change.Object.(client.Object).GetResourceVersion()
	}
}
