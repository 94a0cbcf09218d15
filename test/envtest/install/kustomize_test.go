package install_test

import (
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestKustomizeFromInstallToRemoval(t *testing.T) {
	s := scenario.New(t, cluster)
	w := newWorkload(s)
	config := controlplane.Path("config", "default")

	s.Expect(run(s, "kubectl", "apply", "-k", config)).NotTo(ContainSubstring("Warning"))
	expectRestricted(s, deployment(s, names.DefaultNamespace).Spec.Template.Spec)
	operator := startReplica(s, names.DefaultNamespace)
	w.expectProtected()
	held := w.hold("held")

	t.Run("least privilege", func(t *testing.T) { expectLeastPrivilege(scenario.New(t, cluster), names.DefaultNamespace) })
	t.Run("the view role reads PoolUsages", func(t *testing.T) {
		s := scenario.New(t, cluster)
		s.Kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
		can := func(verb string) bool {
			return allowed(s, "viewer", authorizationv1.ResourceAttributes{Namespace: s.Namespace, Verb: verb, Group: "poolwarden.dev", Resource: "poolusages"})
		}
		s.Eventually(can).WithArguments("list").Should(BeTrue())
		s.Expect(can("delete")).To(BeFalse())
	})
	t.Run("monitoring", func(t *testing.T) { testMonitoring(t, w, operator) })

	// Applying again is an upgrade. With the operator stopped, nothing can repair what it would wipe.
	s.Expect(operator.Stop()).To(Succeed())
	s.Expect(matches(`(.*forbidden.*)`, operator.Log())).To(HaveEach(ContainSubstring(scenario.Rejection)), "only the test's own policy forbids anything")
	before := certificates(s, names.DefaultNamespace)
	run(s, "kubectl", "apply", "-k", config)
	s.Expect(certificates(s, names.DefaultNamespace)).To(Equal(before))

	expectCleanupToFail(s, "scale deployment/poolwarden --replicas=0")
	run(s, "kubectl", "delete", "-k", config)
	s.Expect(cleanup(s)).To(MatchRegexp(`(?s)are held.*InferencePool %s/held\n.*Removed`, s.Namespace))
	s.AwaitGone(held)
	w.expectAsBefore()
	expectNothingLeft(s)
}

// certificates returns the serving certificate and every caBundle, none of which may be empty.
func certificates(s *scenario.Scenario, namespace string) [][]byte {
	s.T.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names.WebhookSecret}}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.WebhookConfiguration}}
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: validating.ObjectMeta}
	s.Expect([]error{s.Refresh(secret), s.Refresh(validating), s.Refresh(mutating)}).To(HaveEach(Succeed()))

	found := [][]byte{secret.Data[corev1.TLSCertKey], mutating.Webhooks[0].ClientConfig.CABundle}
	for _, webhook := range validating.Webhooks {
		found = append(found, webhook.ClientConfig.CABundle)
	}
	s.Expect(found).NotTo(ContainElement(BeEmpty()))
	return found
}
