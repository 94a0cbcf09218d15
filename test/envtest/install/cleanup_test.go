package install_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// Here the webhooks and the CRD stay, as they do when the operator is only scaled down.
func TestCleanupOfAnInstallThatIsStillThere(t *testing.T) {
	s := scenario.New(t, cluster)
	w := newWorkload(s)
	config := controlplane.Path("config", "default")
	run(s, "kubectl", "apply", "-k", config)
	run(s, "kubectl", "scale", "deployment", names.Deployment, "--namespace", names.DefaultNamespace, "--replicas=0")

	leader := startReplica(s, names.DefaultNamespace)
	w.expectProtected()
	expectCleanupToFail(s, "an operator is running")
	s.Expect(cleanup(s, "--post-delete")).To(ContainSubstring("Nothing was changed"))
	s.Expect(leader.Stop()).To(Succeed())
	unelected := startReplica(s, names.DefaultNamespace, "--leader-elect=false")
	held := w.hold("held")
	expectCleanupToFail(s, "an operator is running")
	w.AwaitFinalizer(w.pool, w.picker, held)

	proxy := must(controlplane.NewProxy(cluster.Config))(s)
	defer proxy.Close()
	preview := must(poolwarden(s, proxy.Config, "cleanup", "--dry-run"))(s)
	s.Expect(proxy.Requests()).To(And(Not(BeEmpty()), Not(ContainElement(Satisfy(controlplane.Request.IsWrite)))))
	for _, line := range []string{
		"  InferencePool NS/held",
		"Would remove ValidatingWebhookConfiguration poolwarden",
		"Would remove poolwarden's finalizer from InferencePool NS/llama",
		"Would remove poolwarden's finalizer, label, status from Service NS/llama-epp",
		"Would remove shadow Service NS/" + v1alpha1.ShadowServiceName("llama"),
		"Would remove PoolUsage NS/idle",
	} {
		s.Expect(preview).To(ContainSubstring(strings.ReplaceAll(line, "NS", s.Namespace) + "\n"))
	}
	unelected.Kill()

	// Things that only look like ours.
	lookalike := fixture.Service(s.Namespace, v1alpha1.ShadowServiceName("absent"))
	lookalike.Labels = map[string]string{v1alpha1.RoleLabel: v1alpha1.RoleShadow}
	s.Create(lookalike)
	s.UpdateStatus(lookalike, func() {
		lookalike.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionInUse, Status: metav1.ConditionTrue, Reason: "Theirs", LastTransitionTime: metav1.Now()}}
	})
	w.before["Service/"+lookalike.Name] = w.snapshot()["Service/"+lookalike.Name]

	// Ours, where neither a mark nor a managed field says so, as after a restore from a backup.
	s.UpdateStatus(w.other, func() {
		w.other.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionInUse, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonNotInUse, LastTransitionTime: metav1.Now()}}
	})

	// The first run waits for a Pod, works under the Lease, and fails on one object.
	pod := fixture.Pod(names.DefaultNamespace, "replica", "", "192.0.2.1")
	pod.Labels, pod.Spec = deployment(s, names.DefaultNamespace).Spec.Template.Labels, deployment(s, names.DefaultNamespace).Spec.Template.Spec
	s.Create(pod)
	holders := make(chan string, 16)
	proxy.Intercept(func(call controlplane.Request, response http.ResponseWriter, request *http.Request, next http.Handler) {
		if call.Verb != "patch" || call.Name != w.idle.Name || call.Namespace != s.Namespace {
			next.ServeHTTP(response, request)
			return
		}
		lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: names.DefaultNamespace, Name: names.Lease}}
		if s.Refresh(lease) == nil {
			holders <- *lease.Spec.HolderIdentity
		}
		http.Error(response, "etcd is full", http.StatusInternalServerError)
	})
	first := must(controlplane.StartProcess(filepath.Join(t.TempDir(), "log"), must(controlplane.Build(t.Context(), "poolwarden"))(s),
		"cleanup", "--kubeconfig", must(cluster.WriteKubeconfig(proxy.Config))(s)))(s)
	defer first.Kill()
	s.Eventually(first.Log).Should(ContainSubstring("Waiting for Pod poolwarden-system/replica"))
	s.Delete(pod)
	s.Eventually(first.Exited()).Should(BeClosed())
	s.Expect(first.Stop()).To(MatchError(MatchRegexp(`(?s)Could not remove .* InferencePool %s/idle.*1 of \d+ objects were not cleaned`, s.Namespace)))
	s.Expect(holders).To(Receive(Equal("poolwarden-cleanup")))
	s.AwaitGone(held)

	s.Expect(cleanup(s)).To(ContainSubstring("Objects cleaned: 1."))
	w.expectAsBefore()
	s.Expect(run(s, "kubectl", "get", "poolusages", "--all-namespaces", "--output=name")).To(BeEmpty())

	// This run also meets a namespace that is going, and nothing to do.
	s.Delete(lookalike)
	run(s, "kubectl", "delete", "-k", config, "--ignore-not-found", "--wait=false")
	s.Expect(cleanup(s)).To(ContainSubstring("Objects cleaned: 0."))
	run(s, "kubectl", "wait", "--for=delete", "namespace/"+names.DefaultNamespace, "--timeout=1m")
	expectNothingLeft(s)
}

func TestTheHookRefusesBesideALeaderWithNoDeployment(t *testing.T) {
	s := scenario.New(t, cluster)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: names.Lease}}
	lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("workstation"), LeaseDurationSeconds: new(int32(150)), RenewTime: new(metav1.NowMicro())}
	s.Create(lease)
	defer s.Delete(lease)
	hook := must(controlplane.StartProcess(filepath.Join(t.TempDir(), "log"), must(controlplane.Build(t.Context(), "poolwarden"))(s),
		"cleanup", "--post-delete", "--namespace", s.Namespace, "--kubeconfig", cluster.Kubeconfig))(s)
	defer hook.Kill()
	s.Eventually(hook.Log).Should(ContainSubstring("Watching for a running operator"))
	s.Update(lease, func() { lease.Spec.RenewTime = new(metav1.NowMicro()) })
	s.Eventually(hook.Exited()).Should(BeClosed())
	s.Expect(hook.Stop()).To(MatchError(ContainSubstring(`"workstation" holds the Lease`)))
}

func TestCleanupNamesBadInput(t *testing.T) {
	s := scenario.New(t, cluster)
	expectCleanupToFail(s, `--namespace: "Not One" is not the name of a namespace`, "--namespace=Not One")
	out, err := poolwarden(s, cluster.As("nobody"), "cleanup", "--dry-run")
	s.Expect(err).To(HaveOccurred())
	s.Expect(out).To(ContainSubstring(`User "nobody" cannot get`))
}
