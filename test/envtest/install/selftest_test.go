package install_test

import (
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolwarden/poolwarden/test/scenario"
)

// helmTest runs helm test and plays the kubelet. It returns what the Pod printed, and Helm's result.
func helmTest(s *scenario.Scenario, namespace string, moreArgs ...string) (string, error) {
	s.T.Helper()
	done := make(chan error, 1)
	go func() {
		_, err := cluster.Run(s.T.Context(), "", "helm", "test", "guard", "--namespace", namespace)
		done <- err
	}()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "poolwarden-test"}}
	s.Await(pod, func(g Gomega) { g.Expect(pod.Status.Phase).To(Equal(corev1.PodPending)) })
	s.Expect(labels.SelectorFromSet(deployment(s, namespace).Spec.Selector.MatchLabels).Matches(labels.Set(pod.Labels))).To(BeFalse())
	expectRestricted(s, *pod.Spec.DeepCopy())
	args, identity := asKubelet(s, namespace, pod.Spec)
	out, err := poolwarden(s, identity, append(args, moreArgs...)...)
	s.UpdateStatus(pod, func() {
		if pod.Status.Phase = corev1.PodSucceeded; err != nil {
			pod.Status.Phase = corev1.PodFailed
		}
	})
	s.Eventually(done).Should(Receive(&err))
	return out, err
}

// expectHelmTestToFail needs a release whose operator has stopped.
func expectHelmTestToFail(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	out, err := helmTest(s, namespace, "--wait=0")
	s.Expect(err).To(HaveOccurred())
	s.Expect(out).To(And(ContainSubstring("WebhookUnreachable"), ContainSubstring("connection refused")))
}

func expectHelmTestToPass(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	s.Expect(helmTest(s, namespace)).To(Equal("The API server reaches the webhooks.\n"))
}
