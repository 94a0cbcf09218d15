package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// overlay renders the default install with components, beside a user's own manifest.
func overlay(s *scenario.Scenario, own string, components ...string) manifests {
	s.T.Helper()
	dir := s.T.TempDir()
	config := must(filepath.Rel(dir, controlplane.Path("config")))(s)
	text := fmt.Sprintf("resources: [own.yaml, %s/default]\ncomponents:\n", config)
	for _, component := range components {
		text += fmt.Sprintf("- %s/components/%s\n", config, component)
	}
	s.Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(text), 0o600)).To(Succeed())
	s.Expect(os.WriteFile(filepath.Join(dir, "own.yaml"), []byte(own), 0o600)).To(Succeed())
	return parse(s, run(s, "kubectl", "kustomize", dir))
}

func TestComponentsCompose(t *testing.T) {
	const own = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: theirs}}"
	for values, components := range map[string][]string{
		"defaultProtection=none,webhooks.certManager=true,webhooks.port=10250": {"trial", "cert-manager", "gke"},
		"defaultProtection=none,webhooks.certManager=true,hostNetwork=true":    {"host-network", "cert-manager", "trial"},
		"defaultProtection=none,webhooks.enabled=false":                        {"no-webhooks", "trial"},
	} {
		t.Run(strings.Join(components, "+"), func(t *testing.T) {
			s := scenario.New(t, cluster)
			objects := overlay(s, own, components...)
			for key, object := range parse(s, own) {
				s.Expect(objects).To(HaveKeyWithValue(key, object), "a component leaves the user's objects alone")
				delete(objects, key)
			}
			expectChartToRender(s, values, objects)
		})
	}
}

func TestChartMovesEveryPort(t *testing.T) {
	s := scenario.New(t, cluster)
	text := run(s, "helm", "template", chart, "--set=webhooks.port=20001,metrics.port=20002,probes.port=20003")
	container := decode[appsv1.Deployment](s, parse(s, text)["Deployment/poolwarden"]).Spec.Template.Spec.Containers[0]
	s.Expect(container.Args).To(ContainElements("--webhook-bind-address=:20001", "--metrics-bind-address=:20002", "--health-probe-bind-address=:20003"))
	ports := map[string]int32{}
	for _, port := range container.Ports {
		ports[port.Name] = port.ContainerPort
	}
	s.Expect(ports).To(Equal(map[string]int32{"webhook": 20001, "metrics": 20002, "probes": 20003}))
}

// helm upgrade --reuse-values leaves out the values that an older chart lacked.
func TestChartNeedsNoneOfItsNewerValues(t *testing.T) {
	s := scenario.New(t, cluster)
	s.Expect(run(s, "helm", "template", chart, "--set=webhooks.port=null,metrics=null,probes=null,hostNetwork=null,cleanup.deadlineSeconds=null")).
		To(Equal(run(s, "helm", "template", chart)))
}

// OpenShift gives each namespace its own range of IDs, and rejects a Pod that asks for another.
func TestNoPodFixesItsUserOrGroup(t *testing.T) {
	s := scenario.New(t, cluster)
	for _, text := range []string{
		run(s, "helm", "template", chart),
		run(s, "kubectl", "kustomize", controlplane.Path("config", "default")),
		run(s, "kubectl", "kustomize", controlplane.Path("config", "samples", "picker")),
	} {
		s.Expect(text).To(And(ContainSubstring("runAsNonRoot: true"), Not(MatchRegexp("runAsUser|runAsGroup|fsGroup"))))
	}
}
