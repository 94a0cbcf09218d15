package install_test

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// manifests are objects by kind and name, such as "Deployment/poolwarden".
type manifests map[string]*unstructured.Unstructured

func parse(s *scenario.Scenario, text string) manifests {
	s.T.Helper()
	objects := manifests{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		s.Expect(err).NotTo(HaveOccurred())
		if object.Object != nil {
			objects[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

func kustomized(s *scenario.Scenario, folders ...string) manifests {
	s.T.Helper()
	var text string
	for _, folder := range folders {
		text += "---\n" + run(s, "kubectl", "kustomize", controlplane.Path("config", folder))
	}
	return parse(s, text)
}

func decode[T any](s *scenario.Scenario, object *unstructured.Unstructured) *T {
	s.T.Helper()
	typed := new(T)
	s.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)).To(Succeed())
	return typed
}

func TestChartAndKustomizeAgree(t *testing.T) {
	for values, folders := range map[string][]string{
		"replicas=2":                {"default"},
		"defaultProtection=none":    {"trial"},
		"webhooks.enabled=false":    {"no-webhooks"},
		"webhooks.certManager=true": {"cert-manager"},
		"monitoring.enabled=true":   {"default", "monitoring"},
	} {
		t.Run(values, func(t *testing.T) {
			s := scenario.New(t, cluster)
			expectChartToRender(s, values, kustomized(s, folders...))
		})
	}
}

func expectChartToRender(s *scenario.Scenario, values string, want manifests) {
	s.T.Helper()
	delete(want, "Namespace/"+names.DefaultNamespace)
	got := parse(s, run(s, "helm", "template", chart, "--no-hooks", "--namespace", names.DefaultNamespace, "--set", values))
	for _, object := range got {
		for _, label := range []string{"app.kubernetes.io/instance", "app.kubernetes.io/managed-by"} {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", label)
			unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata", "labels", label)
		}
	}
	s.Expect(cmp.Diff(want, got)).To(BeEmpty(), "-kustomize +chart. Shared files are copied by: make chart")
}

func TestWithoutWebhooksNothingFailsClosed(t *testing.T) {
	s := scenario.New(t, cluster)
	s.Expect(kustomized(s, "no-webhooks")).To(And(HaveKey("Deployment/poolwarden"), Not(HaveKey(ContainSubstring("Webhook")))))
}

// If a change of variant deleted the Secret, the Pods that are still running would
// create it again as nobody's: Helm would neither adopt nor ever remove it.
func TestEveryVariantKeepsTheSecret(t *testing.T) {
	s := scenario.New(t, cluster)
	for _, folder := range []string{"default", "trial", "no-webhooks", "cert-manager"} {
		s.Expect(slices.Collect(maps.Keys(kustomized(s, folder)))).To(ContainElement("Secret/"+names.WebhookSecret), folder)
	}
}

func TestEveryManifestNamesTheImageThatMakeBuilds(t *testing.T) {
	s := scenario.New(t, cluster)
	built := matches(`(?m)^IMAGE \?= (\S+)$`, read(s, "Makefile"))
	for _, folder := range []string{"default", "samples/picker"} {
		s.Expect(matches(`image: (\S+)`, run(s, "kubectl", "kustomize", controlplane.Path("config", folder)))).To(ConsistOf(built), folder)
	}
}

func TestChartFollowsItsNamespaceAndValues(t *testing.T) {
	s := scenario.New(t, cluster)
	digest := "sha256:" + strings.Repeat("0", 64)
	text := run(s, "helm", "template", chart, "--namespace=123", "--set=webhooks.certManager=true,monitoring.enabled=true,monitoring.labels.release=mine",
		"--set=image.repository=example.com/pw,image.digest="+digest, "--set=gatewayControllerNames={example.com/a},tolerations[0].key=gpu",
		"--set=extraArgs={-v=2,--metrics-bind-address=0,--webhook-cert-validity=720h}",
		"--set=enabled=true,global.team=platform") // what a parent chart passes down
	s.Expect(text).NotTo(ContainSubstring(names.DefaultNamespace))
	s.Expect(text).To(And(ContainSubstring("poolwarden-webhook.123.svc"), ContainSubstring("--gateway-controller-name=example.com/a"), ContainSubstring("-v=2")))
	s.Expect(strings.Count(text, "example.com/pw@"+digest)).To(Equal(3), "the operator, the Job and the test")
	s.Expect(strings.Count(text, `tolerations: [{"key":"gpu"}]`)).To(Equal(3), "the operator, the Job and the test")
	objects := parse(s, text)
	s.Expect(objects["Role/poolwarden"].GetNamespace()).To(Equal("123"))
	s.Expect(objects["ServiceMonitor/poolwarden"].GetLabels()).To(HaveKeyWithValue("release", "mine"))
	run(s, "helm", "lint", "--strict", chart)
}

func TestChartRefusesBadValues(t *testing.T) {
	s := scenario.New(t, cluster)
	for values, cause := range map[string]string{
		"defaultProtection=off":            "/defaultProtection",
		"defaultProtecton=none":            "defaultProtecton",
		"replicas=0":                       "/replicas",
		"webhooks.enabled=no":              "/webhooks/enabled",
		"gatewayControllerNames={istio}":   "/gatewayControllerNames/0",
		"referrers[0].kind=TLSRoute":       "/referrers/0",
		"extraArgs={--webhooks=false}":     "use webhooks.enabled",
		"extraArgs={--namespace=anywhere}": "Helm's --namespace",

		"extraArgs={--webhook-bind-address=:10250}":     "use webhooks.port",
		"extraArgs={--health-probe-bind-address=:8080}": "use probes.port",
		"extraArgs={--metrics-bind-address=:8080}":      "use metrics.port",

		"webhooks.port=443":                    "/webhooks/port",
		"metrics.port=9443":                    "must differ",
		"hostNetwork=true,webhooks.port=10250": "the kubelet's",
	} {
		out, err := cluster.Run(t.Context(), "", "helm", "template", chart, "--set", values)
		s.Expect(err).To(HaveOccurred(), values)
		s.Expect(out).To(ContainSubstring(cause))
	}
}

func TestChartPassesOnItsReferrersWithTheirRights(t *testing.T) {
	s := scenario.New(t, cluster)
	const entry = `{"backendRefs":["spec.rules[].backendRefs[]"],"group":"gateway.networking.k8s.io","kind":"TLSRoute","plural":"tlsroutes","versions":["v1"]}`
	objects := parse(s, run(s, "helm", "template", chart, "--namespace=ops", "--set-json=referrers=["+entry+"]"))
	containers, _, _ := unstructured.NestedSlice(objects["Deployment/poolwarden"].Object, "spec", "template", "spec", "containers")
	s.Expect(containers).To(ConsistOf(HaveKeyWithValue("args", ContainElement("--referrer="+entry))))

	s.Create(objects["ClusterRole/poolwarden-referrers"], objects["ClusterRoleBinding/poolwarden-referrers"])
	defer s.Kubectl("delete", "clusterrole,clusterrolebinding", "poolwarden-referrers")
	may := func(verb string) bool {
		return allowed(s, "system:serviceaccount:ops:poolwarden", authorizationv1.ResourceAttributes{Verb: verb, Group: "gateway.networking.k8s.io", Resource: "tlsroutes"})
	}
	for verb, want := range map[string]bool{"get": true, "list": true, "watch": true, "patch": false} {
		s.Eventually(may).WithArguments(verb).Should(Equal(want), verb)
	}
}
