package graph_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// model is a healthy path, which a layout varies and a fault then breaks.
type model struct {
	*fixture.Path

	extra, gone []client.Object
}

func (m *model) problems() []graph.Problem {
	var g graph.Memory
	objects := slices.DeleteFunc(append(m.Objects(), m.extra...), func(o client.Object) bool { return slices.Contains(m.gone, o) })
	g.Put(fixture.Nodes(objects...)...)
	return graph.Problems(&g, fixture.Nodes(m.Route)[0])
}

func (m *model) remove(objects ...client.Object) { m.gone = append(m.gone, objects...) }
func (m *model) server() *corev1.Container       { return &m.Servers.Spec.Template.Spec.Containers[0] }
func (m *model) picker() *corev1.Container       { return &m.Picker.Spec.Template.Spec.Containers[0] }

// pod adds a Pod of the model servers' Deployment.
func (m *model) pod(name string) *corev1.Pod {
	pod := fixture.Pod("models", name, "llama", "192.0.2.1")
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "abc"
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "llama-abc", Controller: new(true)}}
	m.extra = append(m.extra, pod)
	return pod
}

func (m *model) manifest(text string) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		panic(err)
	}
	m.extra = append(m.extra, object)
}

// variations leave a model healthy, and every link in place.
var variations = map[string]func(m *model){
	"prefill and decode": func(m *model) {
		prefill := fixture.Deployment("models", "a-prefill", "llama", 8200)
		prefill.Spec.Template.Labels["llm-d.ai/role"], m.Servers.Spec.Template.Labels["llm-d.ai/role"] = "prefill", "decode"
		m.extra = append(m.extra, prefill)
	},
	"several ports": func(m *model) {
		m.Pool.Spec.TargetPorts = []inferencev1.Port{{Number: 8000}, {Number: 8001}, {Number: 8002}}
	},
	"a sidecar": func(m *model) {
		m.Servers.Spec.Template.Spec.InitContainers = []corev1.Container{{RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Ports: []corev1.ContainerPort{{ContainerPort: 8000}}}}
		m.server().Ports = []corev1.ContainerPort{{ContainerPort: 8200}}
	},
	"flags from variables": func(m *model) { m.picker().Args = []string{"--pool-name=$(POOL)", "--pool-namespace", "$(NAMESPACE)"} },
	"flags with one dash": func(m *model) {
		m.picker().Args = []string{"-pool-name", "llama", "-pool-group=inference.networking.k8s.io"}
	},
	"flags in a shell's command": func(m *model) {
		m.picker().Args, m.picker().Command = nil, []string{"sh", "-c", `exec epp --pool-name "llama" --pool-namespace=$NS`}
	},
	"rights through a group": func(m *model) {
		m.Binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:models"}}
	},
	"rights to its pool alone": func(m *model) { m.Role.Rules[0].ResourceNames = []string{"llama"} },
	"an unrelated neighbour":   func(m *model) { m.extra = append(m.extra, fixture.Deployment("models", "web", "web", 80)) },
	"a wildcard listener": func(m *model) {
		m.Gateway.Spec.Listeners[0].Hostname, m.Route.Spec.Hostnames = new(gatewayv1.Hostname("*.example.com")), []gatewayv1.Hostname{"chat.example.com"}
	},
}

// layouts are healthy too, but lack some link or change what its faults mean.
var layouts = map[string]func(m *model){
	"no declared ports": func(m *model) { m.server().Ports, m.picker().Ports = nil, nil },
	"a sidecar that declares no": func(m *model) {
		m.server().Ports[0].ContainerPort = 8200
		m.Servers.Spec.Template.Spec.Containers = append(m.Servers.Spec.Template.Spec.Containers, corev1.Container{})
	},
	"a fail-open pool": func(m *model) { m.Pool.Spec.EndpointPickerRef.FailureMode = inferencev1.EndpointPickerFailOpen },
	"no picker":        func(m *model) { m.Pool.Spec.EndpointPickerRef = nil; m.remove(m.Service, m.Picker) },
	"no parent":        func(m *model) { m.Route.Spec.ParentRefs = nil },
	"bare Pods":        func(m *model) { m.remove(m.Servers); m.pod("bare").OwnerReferences = nil },
	"a label that only Pods get": func(m *model) {
		m.pod("llama-1").Labels["injected"], m.Pool.Spec.Selector.MatchLabels["injected"] = "yes", "yes"
	},
	"a held pool under our picker": func(m *model) {
		m.Pool.DeletionTimestamp, m.picker().Image, m.picker().Args = new(metav1.Now()), "example.com/poolwarden:v1", []string{"picker", "--pool-name=llama"}
	},
	"a StatefulSet by Pod index": func(m *model) {
		m.remove(m.Servers)
		m.Pool.Spec.Selector.MatchLabels[appsv1.PodIndexLabel] = "0"
		m.extra = append(m.extra, &appsv1.StatefulSet{
			ObjectMeta: m.Servers.ObjectMeta, Spec: appsv1.StatefulSetSpec{Template: m.Servers.Spec.Template}, Status: appsv1.StatefulSetStatus{ReadyReplicas: 1},
		})
	},
	"a LeaderWorkerSet": func(m *model) {
		m.remove(m.Servers)
		m.Pool.Spec.Selector.MatchLabels["leaderworkerset.sigs.k8s.io/worker-index"] = "0"
		m.manifest(`{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: {namespace: models, name: llama}, status: {readyReplicas: 1},
  spec: {leaderWorkerTemplate: {workerTemplate: {metadata: {labels: {app: llama}}, spec: {containers: [{ports: [{containerPort: 8000}]}]}}}}}`)
	},
}

func TestAHealthyModelRaisesNoAlarm(t *testing.T) {
	for _, table := range []map[string]func(*model){variations, layouts} {
		for name, vary := range table {
			m := &model{Path: fixture.NewPath("models")}
			if vary(m); len(m.problems()) > 0 {
				t.Errorf("%s: %+v", name, m.problems())
			}
		}
	}
}

type fault struct {
	reason, object, says string
	apply                func(m *model)
}

func (f fault) String() string { return f.reason + " on " + f.object }

var faults = []fault{
	{"GatewayNotFound", "Gateway models/edge", "HTTPRoute models/chat", func(m *model) { m.remove(m.Gateway) }},
	{"RouteRejected", "HTTPRoute models/chat", "No listener", func(m *model) { m.Route.Spec.ParentRefs[0].SectionName = new(gatewayv1.SectionName("https")) }},
	{"RouteRejected", "HTTPRoute models/chat", "ResolvedRefs=False (InvalidKind) no support", func(m *model) {
		m.Route.Status.Parents = []gatewayv1.RouteParentStatus{{ParentRef: m.Route.Spec.ParentRefs[0], Conditions: []metav1.Condition{
			{Type: "Accepted", Status: "True"}, {Type: "ResolvedRefs", Status: "False", Reason: "InvalidKind", Message: "no support"},
		}}}
	}},
	{"NotGranted", "InferencePool models/llama", "from HTTPRoute in namespace team", func(m *model) { m.Route.Namespace = "team" }},
	{"PoolNotFound", "InferencePool models/llama", "does not exist", func(m *model) { m.remove(m.Pool) }},
	{"PoolTerminating", "InferencePool models/llama", "restore", func(m *model) { m.Pool.DeletionTimestamp = new(metav1.Now()) }},
	{"PickerNotFound", "Service models/epp", "does not exist", func(m *model) { m.remove(m.Service) }},
	{"PickerPortNotFound", "Service models/epp", "9002", func(m *model) { m.Service.Spec.Ports[0].Port = 9003 }},
	{"PickerServesOtherPool", "Deployment models/epp", "--pool-name=embed", func(m *model) { m.picker().Args = append(m.picker().Args, "--pool-name", "embed") }},
	{"PickerServesOtherPool", "Deployment models/epp", "--pool-group=inference.networking.x-k8s.io", func(m *model) {
		m.picker().Args, m.Picker.Status.ReadyReplicas = append(m.picker().Args, "--pool-group="+kinds.OldPoolGroup), 0
	}},
	{"PickerLacksAccess", "ServiceAccount models/epp", "inferencepools", func(m *model) { m.remove(m.Binding) }},
	{"PickerLacksAccess", "ServiceAccount models/epp", "watch pods", func(m *model) { m.Role.Rules[1].Verbs = []string{"get", "list"} }},
	{"PickerDependencyMissing", "ServiceAccount models/epp", "Deployment models/epp", func(m *model) { m.remove(m.Account) }},
	{"PickerDependencyMissing", "ConfigMap models/epp", "Deployment models/epp", func(m *model) { m.remove(m.Config); m.Picker.Status.ReadyReplicas = 0 }},
	{"SelectorMatchesNothing", "Service models/epp", "Deployment models/epp, which has app=epp", func(m *model) { m.Service.Spec.Selector["app"] = "epp-v2" }},
	{"SelectorMatchesNothing", "InferencePool models/llama", "has no label tier", func(m *model) { m.Pool.Spec.Selector.MatchLabels["tier"] = "serving" }},
	{"ScaledToZero", "Deployment models/epp", "kubectl scale", func(m *model) { m.Picker.Spec.Replicas = new(int32(0)) }},
	{"ScaledToZero", "Deployment models/llama", "kubectl scale", func(m *model) { m.Servers.Spec.Replicas = new(int32(0)) }},
	{"NoReadyReplicas", "Deployment models/epp", "no ready replica", func(m *model) { m.Picker.Status.ReadyReplicas = 0 }},
	{"NoReadyReplicas", "Deployment models/llama", "Pod models/llama-1: Unschedulable no GPU", func(m *model) {
		m.Servers.Status.ReadyReplicas = 0
		m.pod("llama-1").Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "no GPU"},
		}}
	}},
	{"NoActivePort", "Deployment models/llama", "[8100]", func(m *model) {
		m.Servers.Spec.Template.Annotations = map[string]string{kinds.ActivePortsAnnotation: "8100"}
	}},
	{"PortNotDeclared", "Deployment models/llama", "targets [9000]", func(m *model) { m.Pool.Spec.TargetPorts = []inferencev1.Port{{Number: 9000}} }},
}

func TestTheFirstProblemIsTheLinkThatWasBroken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chosen := rapid.SliceOfDistinct(rapid.SampledFrom(slices.Sorted(maps.Keys(variations))), rapid.ID).Draw(t, "variations")
		for _, broken := range faults {
			m := &model{Path: fixture.NewPath("models")}
			for _, name := range chosen {
				variations[name](m)
			}
			broken.apply(m)
			problems := m.problems()
			if len(problems) == 0 {
				t.Fatalf("%s went unnoticed", broken)
			}
			if first := problems[0]; first.Reason != broken.reason || first.Object.String() != broken.object || !strings.Contains(first.Message+first.Fix, broken.says) {
				t.Fatalf("want %s, saying %q, got %+v", broken, broken.says, problems)
			}
		}
	})
}

func TestAFailOpenPoolOnlySuspectsItsPicker(t *testing.T) {
	m := &model{Path: fixture.NewPath("models")}
	m.Pool.Spec.EndpointPickerRef.FailureMode, m.Picker.Status.ReadyReplicas = inferencev1.EndpointPickerFailOpen, 0
	if problems := m.problems(); len(problems) != 1 || !problems[0].Suspicion {
		t.Errorf("got %+v", problems)
	}
}

func TestAnAttachmentToAMissingPoolIsASuspicion(t *testing.T) {
	m := &model{Path: fixture.NewPath("models")}
	for _, pool := range []string{"llama", "absent"} {
		m.manifest(`{apiVersion: inference.networking.x-k8s.io/v1alpha2, kind: InferenceObjective, metadata: {namespace: models, name: ` + pool + `}, spec: {poolRef: {name: ` + pool + `}}}`)
	}
	var g graph.Memory
	g.Put(fixture.Nodes(append(m.extra, m.Pool)...)...)
	if problems := graph.DanglingAttachments(&g, "models"); len(problems) != 1 || problems[0].Object.Name != "absent" || !problems[0].Suspicion {
		t.Errorf("got %+v", problems)
	}
}
