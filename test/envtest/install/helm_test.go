package install_test

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestHelmFromTrialToUninstall(t *testing.T) {
	s := scenario.New(t, cluster)
	w := newWorkload(s)
	const namespace = "platform"

	run(s, "helm", "install", "guard", chart, "--namespace", namespace, "--create-namespace", "--set=defaultProtection=none")
	operator := startReplica(s, namespace)
	w.awaitStatus()
	s.Expect(s.Refresh(w.picker)).To(Succeed())
	s.Expect(w.picker.Finalizers).To(BeEmpty())
	s.Expect(s.Kubectl("delete", "inferencepool", w.pool.Name, "--dry-run=server")).To(ContainSubstring("is in use"))
	s.Expect(operator.Stop()).To(Succeed())
	expectHelmTestToFail(s, namespace)

	upgrade := func(values string) {
		run(s, "helm", "upgrade", "guard", chart, "--namespace", namespace, "--reset-then-reuse-values", "--set", values)
	}
	before := certificates(s, namespace)
	upgrade("poolStatus=in-use")
	s.Expect(deployment(s, namespace).Spec.Template.Spec.Containers[0].Args).To(ContainElement("--default-protection=none"))
	upgrade("defaultProtection=refuse")
	s.Expect(certificates(s, namespace)).To(Equal(before))
	operator = startReplica(s, namespace)
	w.expectProtected()
	expectHelmTestToPass(s, namespace)
	held := w.hold("held")
	s.Await(w.pool, func(g Gomega) { g.Expect(w.pool.Status.Parents).To(HaveLen(2)) })
	s.Await(w.bare, func(g Gomega) { g.Expect(w.bare.Status.Parents).To(HaveLen(1)) })
	expectLeastPrivilege(s, namespace)
	expectCleanupToFail(s, "pass --namespace="+namespace, "--namespace=poolwarden-system")
	s.Expect(operator.Log()).NotTo(ContainSubstring("forbidden"))

	// Argo CD starts the hook after a non-cascading delete too.
	s.Expect(cleanup(s, "--post-delete", "--namespace", namespace)).To(ContainSubstring("Nothing was changed"))
	w.AwaitFinalizer(w.pool, w.picker, held)

	// This Pod outlasts the uninstall, as one in its preStop sleep does.
	pod := fixture.Pod(namespace, "replica", "", "192.0.2.1")
	pod.Labels = deployment(s, namespace).Spec.Template.Labels
	s.Create(pod)
	operatorPods := labels.SelectorFromSet(deployment(s, namespace).Spec.Selector.MatchLabels)
	job, uninstalled := uninstall(s, namespace)
	s.Expect(operatorPods.Matches(labels.Set(job.Spec.Template.Labels))).To(BeFalse())
	expectRestricted(s, job.Spec.Template.Spec)

	// The operator still runs, with no right left to renew or release the Lease.
	s.Expect(runJob(s, job)).To(And(MatchRegexp(`operator for [0-3]s\.`), ContainSubstring("InferencePool %s/held\n", s.Namespace)))
	s.Eventually(uninstalled).Should(Receive(Succeed()))
	s.AwaitGone(held)
	w.expectAsBefore()
	expectNothingLeft(s)
}

// With no kubelet, no Pod ever starts, just as with an image that cannot be pulled.
func TestHelmGivesUpOnAJobThatCannotStart(t *testing.T) {
	s := scenario.New(t, cluster)
	run(s, "helm", "install", "guard", chart, "--namespace", s.Namespace, "--set=cleanup.deadlineSeconds=2")
	out, err := cluster.Run(t.Context(), "", "helm", "uninstall", "guard", "--namespace", s.Namespace)
	s.Expect(err).To(HaveOccurred())
	s.Expect(out).To(MatchRegexp(`if-this-fails-run-poolwarden-cleanup.*(Job Failed|DeadlineExceeded)`))
	expectNothingLeft(s)
}

// uninstall starts Helm, and returns the cleanup Job once it is there. Helm's result follows on the channel.
func uninstall(s *scenario.Scenario, namespace string) (*batchv1.Job, <-chan error) {
	s.T.Helper()
	done := make(chan error, 1)
	go func() {
		_, err := cluster.Run(s.T.Context(), "", "helm", "uninstall", "guard", "--namespace", namespace)
		done <- err
	}()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "if-this-fails-run-poolwarden-cleanup"}}
	s.Eventually(s.Refresh).WithArguments(job).Should(Succeed())
	return job, done
}

// runJob plays the kubelet.
func runJob(s *scenario.Scenario, job *batchv1.Job) string {
	s.T.Helper()
	var pods corev1.PodList
	s.Eventually(func() ([]corev1.Pod, error) {
		err := cluster.Client.List(s.T.Context(), &pods, client.InNamespace(job.Namespace), client.MatchingLabels(job.Spec.Selector.MatchLabels))
		return pods.Items, err
	}).Should(HaveLen(1))
	pod := &pods.Items[0]
	args, identity := asKubelet(s, pod.Namespace, pod.Spec)
	out, err := poolwarden(s, identity, args...)
	s.Expect(err).NotTo(HaveOccurred(), out)
	s.UpdateStatus(pod, func() { pod.Status.Phase = corev1.PodSucceeded })
	return out
}

// Helm's timeout, which comes before the Job's deadline here, ends both the install and its removal.
func TestHelmLeavesNoJobAfterAFailedInstall(t *testing.T) {
	s := scenario.New(t, cluster)
	_, err := cluster.Run(t.Context(), "", "helm", "install", "guard", chart, "--namespace", s.Namespace, "--atomic", "--timeout=5s")
	s.Expect(err).To(MatchError(ContainSubstring("uninstall")))
	expectNothingLeft(s)
}
