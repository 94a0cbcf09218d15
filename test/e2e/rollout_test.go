//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

// The changes in this file are sound: none may be refused, draw a warning or lose a request.

func TestModelRollsAndScalesUnderTraffic(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama", harness.WithValues("replicas=2"))
	s.AwaitGuard(model.Servers)
	traffic := s.Traffic(model.Route)

	s.RunQuietly("kubectl", "scale", "deployment/llama", "--replicas=1")
	s.AwaitRollout(model.Servers)
	before, err := s.Request(model.Route)
	s.Expect(err).NotTo(HaveOccurred())
	s.RunQuietly("kubectl", "patch", "deployment/llama", `--patch={"spec":{"template":{"metadata":{"labels":{"version":"2"}}}}}`)
	s.AwaitRollout(model.Servers)
	s.Expect(s.Request(model.Route)).NotTo(Equal(before))
	traffic.ExpectNoLoss()
}

func TestHelmUpgradeRenamesWhatThePickerNeeds(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama")
	s.AwaitGuard(model.ConfigMap, model.RoleBinding)
	traffic := s.Traffic(model.Route)

	s.RunQuietly("helm", "upgrade", "llama", harness.ModelChart, "--set=configMapName=renamed,roleBindingName=renamed")
	s.AwaitGone(model.ConfigMap, model.RoleBinding)
	s.AwaitRollout(model.Picker)
	s.RunRefused("kubectl", "delete", "configmap/renamed")
	s.RunRefused("kubectl", "delete", "rolebinding/renamed")
	traffic.ExpectNoLoss()
}

// kustomization has the picker read a ConfigMap whose name changes with its one value.
const kustomization = `
resources: [model.yaml]
configMapGenerator:
  - name: settings
    literals: [VERSION=%d]
    options: {labels: {generated: "true"}}
patches:
  - target: {kind: Deployment, name: llama-picker}
    patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/envFrom", "value": [{"configMapRef": {"name": "settings"}}]}]'
`

func TestKustomizeReplacesAGeneratedConfigMap(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	dir, model := filepath.Dir(s.Render("llama")), s.Model("llama")
	setVersion := func(version int) {
		s.Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil, kustomization, version), 0o600)).To(Succeed())
	}
	setVersion(1)
	s.Run("kubectl", "apply", "--kustomize", dir)
	s.AwaitReady(model)
	var generated corev1.ConfigMapList
	s.Expect(s.Cluster.Client.List(t.Context(), &generated, client.InNamespace(s.Namespace), client.HasLabels{"generated"})).To(Succeed())
	s.Expect(generated.Items).To(HaveLen(1))
	old := &generated.Items[0]
	s.AwaitGuard(old)
	traffic := s.Traffic(model.Route)

	// One command prunes the old ConfigMap at once, when the old Pod is still running.
	setVersion(2)
	s.RunQuietly("kubectl", "apply", "--kustomize", dir, "--prune", "--all", "--prune-allowlist=core/v1/ConfigMap")
	s.AwaitGone(old)
	s.AwaitRollout(model.Picker)
	s.RunRefused("kubectl", "delete", "configmaps", "--selector=generated")
	traffic.ExpectNoLoss()
}

func TestBlueGreenWithinAPool(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Launch("llama", harness.WithValues("servers=false"))
	model.Servers = s.LaunchServers("blue", "llama")
	s.AwaitReady(model)
	s.AwaitGuard(model.Servers)
	traffic := s.Traffic(model.Route)

	s.AwaitRollout(s.LaunchServers("green", "llama"))
	// The operator may learn a moment after the test that green is ready.
	s.Eventually(s.Cluster.Client.Delete).WithArguments(t.Context(), model.Servers, client.DryRunAll).Should(Succeed())
	s.RunQuietly("kubectl", "delete", "deployment/blue", "--dry-run=server")

	// Of the last two, one command takes only the first.
	s.RunRefused("kubectl", "delete", "deployment", "blue", "green")
	s.AwaitGone(model.Servers)
	s.Eventually(s.Request).WithArguments(model.Route).Should(HavePrefix("green-"))
	traffic.ExpectNoLoss()
}

func TestBlueGreenBetweenPools(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	blue, green := s.Launch("blue", harness.WithoutRoute), s.Launch("green", harness.WithoutRoute)
	route := s.Route(s.Namespace, "chat", blue.Pool)
	s.AwaitReady(blue, green)
	s.AwaitAnswer(green.Pool)
	s.AwaitGuard(blue.Servers)
	traffic := s.Traffic(route)

	for _, patch := range []string{
		`[{"op": "add", "path": "/spec/rules/0/backendRefs/-", "value": {"group": "inference.networking.k8s.io", "kind": "InferencePool", "name": "green", "weight": 0}}]`,
		`[{"op": "replace", "path": "/spec/rules/0/backendRefs/1/weight", "value": 1}]`,
		`[{"op": "replace", "path": "/spec/rules/0/backendRefs/0/weight", "value": 0}]`,
		`[{"op": "remove", "path": "/spec/rules/0/backendRefs/0"}]`,
	} {
		s.RunQuietly("kubectl", "patch", "httproute/chat", "--type=json", "--patch", patch)
	}
	s.RunQuietly("helm", "uninstall", "blue")
	s.AwaitGone(blue.Links()...)
	s.RunRefused("kubectl", "delete", "deployment/green")
	traffic.ExpectNoLoss()
}
