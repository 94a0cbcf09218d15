// Package install_test installs, watches and removes poolwarden as its manual says.
// There is no kubelet, so the tests run each container's program themselves.
// They share the cluster-wide names of an install, and run one at a time.
package install_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/scenario"
)

var (
	cluster *controlplane.Cluster
	chart   = controlplane.Path("config", "chart")
)

func TestMain(m *testing.M) {
	options := controlplane.Options{Controllers: []string{"clusterrole-aggregation", "job"}}
	scenario.Main(m, options, func(_ context.Context, c *controlplane.Cluster) (func() error, error) {
		cluster = c
		return nil, nil
	})
}

func must[T any](value T, err error) func(*scenario.Scenario) T {
	return func(s *scenario.Scenario) T {
		s.T.Helper()
		s.Expect(err).NotTo(HaveOccurred())
		return value
	}
}

// run runs kubectl, helm or promtool.
func run(s *scenario.Scenario, tool string, args ...string) string {
	s.T.Helper()
	return must(cluster.Run(s.T.Context(), "", tool, args...))(s)
}

// poolwarden runs the program to its end, and returns all that it printed.
func poolwarden(s *scenario.Scenario, as *rest.Config, args ...string) (string, error) {
	s.T.Helper()
	cmd := exec.CommandContext(s.T.Context(), must(controlplane.Build(s.T.Context(), "poolwarden"))(s), args...) //nolint:gosec // our own program
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+must(cluster.WriteKubeconfig(as))(s))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// cleanup runs poolwarden cleanup as the administrator, and expects it to succeed.
func cleanup(s *scenario.Scenario, args ...string) string {
	s.T.Helper()
	out, err := poolwarden(s, cluster.Config, append([]string{"cleanup"}, args...)...)
	s.Expect(err).NotTo(HaveOccurred(), out)
	return out
}

func expectCleanupToFail(s *scenario.Scenario, because string, args ...string) {
	s.T.Helper()
	out, err := poolwarden(s, cluster.Config, append([]string{"cleanup"}, args...)...)
	s.Expect(err).To(HaveOccurred(), out)
	s.Expect(out).To(ContainSubstring(because))
}

// asKubelet prepares a Pod's container to run here: it sets the environment
// that the downward API would, and returns the arguments and the identity.
func asKubelet(s *scenario.Scenario, namespace string, pod corev1.PodSpec) ([]string, *rest.Config) {
	s.T.Helper()
	s.Expect(pod.Containers).To(HaveLen(1))
	for _, variable := range pod.Containers[0].Env {
		s.Expect(variable.ValueFrom.FieldRef.FieldPath).To(Equal("metadata.namespace"))
		s.T.Setenv(variable.Name, namespace)
	}
	return pod.Containers[0].Args, must(cluster.ServiceAccount(s.T.Context(), namespace, pod.ServiceAccountName))(s)
}

func deployment(s *scenario.Scenario, namespace string) *appsv1.Deployment {
	s.T.Helper()
	object := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names.Deployment}}
	s.Expect(s.Refresh(object)).To(Succeed())
	return object
}

// startReplica runs one replica of the installed Deployment, and sends it the webhook calls.
func startReplica(s *scenario.Scenario, namespace string, moreArgs ...string) *controlplane.Operator {
	s.T.Helper()
	ctx := s.T.Context()
	port := must(controlplane.FreePort(ctx))(s)
	s.Expect(cluster.RouteWebhooks(ctx, namespace, port)).To(Succeed())
	args, identity := asKubelet(s, namespace, deployment(s, namespace).Spec.Template.Spec)
	operator := must(cluster.StartOperator(ctx, controlplane.OperatorOptions{Args: append(args, moreArgs...), Config: identity, WebhookPort: port}))(s)
	s.T.Cleanup(operator.Kill)
	s.Expect(cluster.WaitForWebhooks(ctx)).To(Succeed())
	return operator
}

// expectRestricted has the API server judge a Pod at the restricted Pod Security level.
func expectRestricted(s *scenario.Scenario, spec corev1.PodSpec) {
	s.T.Helper()
	namespace := s.NewNamespace()
	s.Update(namespace, func() { namespace.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "probe"}, Spec: spec}

	lax := pod.DeepCopy()
	lax.Spec.SecurityContext = nil
	s.Eventually(func() error { return cluster.Client.Create(s.T.Context(), lax.DeepCopy(), client.DryRunAll) }).
		Should(MatchError(ContainSubstring("violates PodSecurity")))
	s.Expect(cluster.Client.Create(s.T.Context(), pod, client.DryRunAll)).To(Succeed())
}

// expectNothingLeft looks for poolwarden's name among the kinds that an install creates.
func expectNothingLeft(s *scenario.Scenario) {
	s.T.Helper()
	kinds := []string{
		"customresourcedefinitions", "clusterroles", "clusterrolebindings", "validatingwebhookconfigurations", "mutatingwebhookconfigurations",
		"roles", "rolebindings", "serviceaccounts", "secrets", "services", "deployments", "poddisruptionbudgets", "jobs", "leases",
	}
	s.Eventually(func() string {
		return run(s, "kubectl", "get", strings.Join(kinds, ","), "--all-namespaces", "--output=name")
	}).ShouldNot(Or(ContainSubstring("poolwarden"), ContainSubstring("-pw-")))
}
