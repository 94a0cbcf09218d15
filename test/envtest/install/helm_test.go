package install_test

import (
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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
	held := w.hold("held")
	s.Await(w.pool, func(g Gomega) { g.Expect(w.pool.Status.Parents).To(HaveLen(2)) })
	s.Await(w.bare, func(g Gomega) { g.Expect(w.bare.Status.Parents).To(HaveLen(1)) })
	expectLeastPrivilege(s, namespace)
	expectCleanupToFail(s, "pass --namespace="+namespace, "--namespace=poolwarden-system")
	s.Expect(operator.Log()).NotTo(ContainSubstring("forbidden"))

	operatorPods := labels.SelectorFromSet(deployment(s, namespace).Spec.Selector.MatchLabels)
	uninstalled := make(chan error, 1)
	go func() {
		_, err := cluster.Run(t.Context(), "", "helm", "uninstall", "guard", "--namespace", namespace)
		uninstalled <- err
	}()
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "poolwarden-cleanup"}}
	s.Eventually(s.Refresh).WithArguments(job).Should(Succeed())
	s.Expect(operatorPods.Matches(labels.Set(job.Spec.Template.Labels))).To(BeFalse())
	expectRestricted(s, job.Spec.Template.Spec)
	operator.Kill() // its Deployment has gone, and it has no right left to release the Lease

	s.Expect(runJob(s, job)).To(ContainSubstring("InferencePool %s/held\n", s.Namespace))
	s.Eventually(uninstalled).Should(Receive(Succeed()))
	s.AwaitGone(held)
	w.expectAsBefore()
	expectNothingLeft(s)
}

// runJob plays the kubelet and the Job controller.
func runJob(s *scenario.Scenario, job *batchv1.Job) string {
	s.T.Helper()
	args, identity := asKubelet(s, job.Namespace, job.Spec.Template.Spec)
	out, err := poolwarden(s, identity, args...)
	s.Expect(err).NotTo(HaveOccurred(), out)
	s.UpdateStatus(job, func() {
		now := metav1.Now()
		job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
			{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue},
			{Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
		}}
	})
	return out
}
