//go:build e2e

package e2e_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

// The changes in this file take a model offline on purpose, or mend one that is. None may be refused.

func TestPickerIsRecreatedAndNodeIsDrained(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	// A drain takes Pods from every namespace, so no other test may have a model of this name.
	model := s.Deploy("drained", harness.WithValues("pickerStrategy=Recreate"))
	s.AwaitGuard(model.Picker)

	s.RunQuietly("kubectl", "rollout", "restart", "deployment/drained-picker")
	s.AwaitOutage(model.Route)
	s.AwaitRollout(model.Picker)
	s.AwaitAnswer(model.Route)

	var servers corev1.PodList
	s.Expect(s.Cluster.Client.List(t.Context(), &servers, client.InNamespace(s.Namespace), client.MatchingLabels{"app": "drained"})).To(Succeed())
	s.Expect(servers.Items).To(HaveLen(1))
	evicted := &servers.Items[0]
	func() {
		// The other tests' new Pods have to wait for as long as the node is cordoned.
		defer s.Run("kubectl", "uncordon", evicted.Spec.NodeName)
		s.RunQuietly("kubectl", "drain", evicted.Spec.NodeName, "--pod-selector=app in (drained, drained-picker)")
	}()
	s.AwaitGone(evicted)
	s.AwaitAnswer(model.Route)
}

func TestAutoscalerScalesToZeroAndBack(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama")
	s.Run("kubectl", "create", "role", "autoscaler", "--verb=get,patch", "--resource=deployments,deployments/scale")
	s.Run("kubectl", "create", "rolebinding", "autoscaler", "--role=autoscaler", "--serviceaccount="+s.Namespace+":autoscaler")
	asAutoscaler := "--as=system:serviceaccount:" + s.Namespace + ":autoscaler"
	s.AwaitGuard(model.Servers)

	s.RunWarned("as an autoscaler does", "kubectl", "patch", "deployment/llama", `--patch={"spec":{"replicas":0}}`, "--dry-run=server", asAutoscaler)
	s.RunQuietly("kubectl", "scale", "deployment/llama", "--replicas=0", asAutoscaler)
	s.AwaitOutage(model.Route)
	s.RunQuietly("kubectl", "scale", "deployment/llama", "--replicas=1", asAutoscaler)
	s.AwaitAnswer(model.Route)
}

func TestCrashLoopingDeploymentIsReplaced(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Launch("llama", harness.WithoutHelm, harness.WithValues("serverArgs={--no-such-flag}"))
	s.Eventually(s.Try).WithArguments("kubectl", "get", "pods", "--selector=app=llama").Should(MatchRegexp("Error|CrashLoopBackOff"))
	s.AwaitRollout(model.Picker)
	s.AwaitGuard(model.Picker)

	s.RunWarned("which was not ready", "kubectl", "delete", "deployment/llama")
	s.RunQuietly("kubectl", "create", "--filename", s.Render("llama", "--show-only=templates/servers.yaml"))
	s.AwaitAnswer(model.Route)
	s.AwaitCondition(model.Pool, v1alpha1.ConditionServing, v1alpha1.ReasonNoProblemFound)
}

func TestNamespaceTakesItsOwnRoutesAlong(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama")
	s.AwaitFinalizer(model.Pool, model.PickerService)
	s.AwaitGuard(model.Servers)

	s.RunWarned("HTTPRoute "+s.Namespace+"/llama", "kubectl", "delete", "namespace/"+s.Namespace, "--wait=false")
	s.AwaitGone(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
}
