package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/test/fixture"
)

var (
	strict = policy.Policy{DefaultMode: v1alpha1.ModeStrict, OperatorNamespace: "poolwarden-system"}
	now    = deletedAt.Add(time.Hour)
)

// scene is a healthy model in the namespace "models", and one request about it.
type scene struct {
	*fixture.Path

	namespace *corev1.Namespace
	extra     []client.Object
	request   policy.DeleteRequest
}

func newScene() *scene {
	return &scene{Path: fixture.NewPath("models"), namespace: namespaceNamed("models"), request: person}
}

func namespaceNamed(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func add[O client.Object](s *scene, object O) O {
	s.extra = append(s.extra, object)
	return object
}

func (s *scene) graph() *graph.Memory {
	var g graph.Memory
	g.Put(fixture.Nodes(slices.Concat(s.Objects(), s.extra, []client.Object{s.namespace})...)...)
	return &g
}

func (s *scene) judge(p policy.Policy, action policy.Action, before, after kinds.Node, g graph.Graph) policy.Verdict {
	change := policy.Change{DeleteRequest: s.request, Action: action, Object: *before.Meta(), Now: now, Undo: func() string { return "UNDO" }}
	return p.Guard(change, graph.Change(g, before, after))
}

// A request is judged under a policy.
type request func(policy.Policy) policy.Verdict

func (s *scene) delete(object client.Object) request {
	return func(p policy.Policy) policy.Verdict {
		return s.judge(p, policy.Delete, fixture.Nodes(object)[0], nil, s.graph())
	}
}

func (s *scene) deleteCRD(kind *kinds.Kind) request {
	return func(p policy.Policy) policy.Verdict {
		return s.judge(p, policy.Delete, &kinds.Object{Ref: kind.CRD()}, nil, s.graph())
	}
}

func (s *scene) scaleToZero(deployment *appsv1.Deployment) request {
	workload := fixture.Nodes(deployment)[0].(*kinds.Workload)
	return func(p policy.Policy) policy.Verdict {
		return s.judge(p, policy.ScaleToZero, workload, workload.Scaled(0), s.graph())
	}
}

func (s *scene) edit(object client.Object, change func()) request {
	g, before := s.graph(), fixture.Nodes(object)[0]
	change()
	return func(p policy.Policy) policy.Verdict {
		return s.judge(p, policy.Edit, before, fixture.Nodes(object)[0], g)
	}
}

// routeFromElsewhere moves the route to the namespace "team", and returns the grant that permits it.
func (s *scene) routeFromElsewhere() *gatewayv1.ReferenceGrant {
	s.Route.Namespace, s.Route.Spec.ParentRefs[0].Namespace = "team", new(gatewayv1.Namespace("models"))
	return add(s, fixture.Grant("models", "team", "team"))
}

// clusterRights gives the picker its rights through cluster-scoped objects instead.
func (s *scene) clusterRights() (*rbacv1.ClusterRole, *rbacv1.ClusterRoleBinding) {
	named := metav1.ObjectMeta{Name: "epp"}
	role := add(s, &rbacv1.ClusterRole{ObjectMeta: named, Rules: s.Role.Rules})
	binding := add(s, &rbacv1.ClusterRoleBinding{ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "epp"}, Subjects: s.Binding.Subjects})
	s.Binding.Subjects = nil
	return role, binding
}

func (s *scene) green() *appsv1.Deployment {
	return add(s, fixture.Deployment("models", "green", "llama", fixture.TargetPort))
}

// attachToListenerSetOf gives the route another parent, the ListenerSet "more".
func (s *scene) attachToListenerSetOf(gateway gatewayv1.ObjectName) *gatewayv1.ListenerSet {
	s.Route.Spec.ParentRefs = append(s.Route.Spec.ParentRefs, gatewayv1.ParentReference{Kind: new(gatewayv1.Kind("ListenerSet")), Name: "more"})
	return add(s, &gatewayv1.ListenerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "models", Name: "more"}, Spec: gatewayv1.ListenerSetSpec{
		ParentRef: gatewayv1.ParentGatewayReference{Name: gateway}, Listeners: []gatewayv1.ListenerEntry{{Name: "http", Port: 8080}},
	}})
}

func (s *scene) unrouted() { s.Route.Spec.Rules = nil }

func (s *scene) pickerDeleted(ago time.Duration) {
	s.Service.DeletionTimestamp = &metav1.Time{Time: now.Add(-ago)}
}

func inRelease(objects ...client.Object) {
	for _, object := range objects {
		fixture.Annotated(object, "meta.helm.sh/release-name", "llama")
		fixture.Annotated(object, "meta.helm.sh/release-namespace", "models")
	}
}

func setMode(object client.Object, mode v1alpha1.Mode) {
	fixture.Annotated(object, v1alpha1.ProtectionAnnotation, string(mode))
}

func pin(object client.Object) { fixture.Annotated(object, v1alpha1.PinnedAnnotation, "batch") }

type result string

const (
	// refuses means a refusal in strict, and a warning in every other mode.
	refuses result = "refuses"
	warns   result = "warns"
	// excuses means a warning and an Event.
	excuses result = "excuses"
	silent  result = "silent"
)

func resultOf(verdict policy.Verdict) result {
	switch {
	case verdict.Outcome == policy.Refuse:
		return refuses
	case verdict.Excused:
		return excuses
	case len(verdict.Warnings) > 0:
		return warns
	default:
		return silent
	}
}

type guardCase struct {
	name string
	want result
	says string
	do   func(s *scene) request
}

func expectGuards(t *testing.T, cases []guardCase) {
	t.Helper()
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			request := test.do(newScene())
			verdict := request(strict)
			if got := resultOf(verdict); got != test.want {
				t.Fatalf("strict %s, want that it %s:\n%s", got, test.want, text(verdict))
			}
			expectText(t, text(verdict), test.says)
			if verdict = request(defaults); verdict.Outcome != policy.Allow || (len(verdict.Warnings) == 0) != (test.want == silent) {
				t.Errorf("refuse %s:\n%s", resultOf(verdict), text(verdict))
			}
		})
	}
}

func TestWhatCutsAPath(t *testing.T) {
	const chat = "HTTPRoute models/chat"
	expectGuards(t, []guardCase{
		{"delete the last model servers", refuses, "without a ready model server", func(s *scene) request { return s.delete(s.Servers) }},
		{"delete the last picker", refuses, "without a ready picker", func(s *scene) request { return s.delete(s.Picker) }},
		{"scale the last model servers to 0", refuses, "was not scaled to 0", func(s *scene) request { return s.scaleToZero(s.Servers) }},
		{"delete one of two", silent, "", func(s *scene) request { s.green(); return s.delete(s.Servers) }},
		{"the other is not ready", refuses, chat, func(s *scene) request { s.green().Status.ReadyReplicas = 0; return s.delete(s.Servers) }},
		{"the other is being deleted", refuses, chat, func(s *scene) request { s.green().DeletionTimestamp = &deletedAt; return s.delete(s.Servers) }},
		{"the other only prefills", refuses, chat, func(s *scene) request {
			s.green().Spec.Template.Labels["llm-d.ai/role"] = "prefill"
			return s.delete(s.Servers)
		}},
		{"delete servers that only prefill", silent, "", func(s *scene) request {
			prefill := s.green()
			prefill.Spec.Template.Labels["llm-d.ai/role"] = "prefill"
			return s.delete(prefill)
		}},
		{"delete an unrelated workload", silent, "", func(s *scene) request { return s.delete(add(s, fixture.Deployment("models", "web", "web", 80))) }},

		{"delete the picker's ServiceAccount", refuses, "its picker's ServiceAccount", func(s *scene) request { return s.delete(s.Account) }},
		{"delete a ConfigMap that it requires", refuses, "a ConfigMap that its picker needs", func(s *scene) request { return s.delete(s.Config) }},
		{"delete an optional one", silent, "", func(s *scene) request {
			s.Picker.Spec.Template.Spec.Volumes[0].ConfigMap.Optional = new(true)
			return s.delete(s.Config)
		}},
		{"delete the picker's Role", refuses, "right to read", func(s *scene) request { return s.delete(s.Role) }},
		{"delete its RoleBinding", refuses, "right to read", func(s *scene) request { return s.delete(s.Binding) }},
		{"delete its ClusterRole", refuses, chat, func(s *scene) request { role, _ := s.clusterRights(); return s.delete(role) }},
		{"delete its ClusterRoleBinding", refuses, chat, func(s *scene) request { _, binding := s.clusterRights(); return s.delete(binding) }},
		{"delete one of two bindings", silent, "", func(s *scene) request { add(s, s.Binding.DeepCopy()).Name = "renamed"; return s.delete(s.Binding) }},

		{"delete the last grant", refuses, "HTTPRoute team/chat is then left without a ReferenceGrant", func(s *scene) request { return s.delete(s.routeFromElsewhere()) }},
		{"delete one of two grants", silent, "", func(s *scene) request {
			add(s, fixture.Grant("models", "spare", "team"))
			return s.delete(s.routeFromElsewhere())
		}},
		{"delete the last parent", refuses, "without a Gateway", func(s *scene) request { return s.delete(s.Gateway) }},
		{"delete one of two parents", silent, "", func(s *scene) request {
			add(s, fixture.Gateway("models", "inner"))
			s.Route.Spec.ParentRefs = append(s.Route.Spec.ParentRefs, gatewayv1.ParentReference{Name: "inner"})
			return s.delete(s.Gateway)
		}},
		{"delete a parent whose listeners do not allow the route", silent, "", func(s *scene) request {
			s.routeFromElsewhere()
			s.Gateway.Spec.Listeners[0].AllowedRoutes = nil
			return s.delete(s.Gateway)
		}},
		{"delete the Gateway of a ListenerSet", refuses, chat, func(s *scene) request {
			s.Route.Spec.ParentRefs = nil
			s.attachToListenerSetOf("edge")
			return s.delete(s.Gateway)
		}},

		{"delete a Namespace with its own routes", warns, chat, func(s *scene) request { return s.delete(s.namespace) }},
		{"one that holds a pin", refuses, "pinned or exported", func(s *scene) request { pin(s.Pool); return s.delete(s.namespace) }},
		{"one that holds a pinned route", refuses, `pinned: "batch"`, func(s *scene) request { pin(s.Route); return s.delete(s.namespace) }},
		{"one that holds the pool of a route elsewhere", refuses, "HTTPRoute team/chat", func(s *scene) request { s.routeFromElsewhere(); return s.delete(s.namespace) }},
		{"one that holds its Gateway", refuses, chat, func(s *scene) request {
			s.Gateway.Namespace, s.Route.Spec.ParentRefs[0].Namespace = "infra", new(gatewayv1.Namespace("infra"))
			return s.delete(add(s, namespaceNamed("infra")))
		}},
		{"one that holds only the route", warns, "HTTPRoute team/chat", func(s *scene) request { s.routeFromElsewhere(); return s.delete(add(s, namespaceNamed("team"))) }},

		{"delete the CRD of a route", refuses, chat, func(s *scene) request { return s.deleteCRD(kinds.HTTPRouteKind) }},
		{"of a Gateway", refuses, chat, func(s *scene) request { return s.deleteCRD(kinds.GatewayKind) }},
		{"of a grant", refuses, "team/chat", func(s *scene) request { s.routeFromElsewhere(); return s.deleteCRD(kinds.GrantKind) }},
		{"of a kind that is on no path", silent, "", func(s *scene) request { return s.deleteCRD(kinds.GRPCRouteKind) }},

		{"delete a route", silent, "", func(s *scene) request { return s.delete(s.Route) }},
		{"delete a pinned route", refuses, "kubectl annotate httproute/chat -n models poolwarden.dev/pinned-", func(s *scene) request { pin(s.Route); return s.delete(s.Route) }},
		{"its pin lapses in a terminating namespace", silent, "", func(s *scene) request {
			pin(s.Route)
			s.namespace.DeletionTimestamp = &deletedAt
			return s.delete(s.Route)
		}},
	})
}

func TestWhichPathsCount(t *testing.T) {
	expectGuards(t, []guardCase{
		{"no route", silent, "", func(s *scene) request { s.unrouted(); return s.delete(s.Servers) }},
		{"a pin", refuses, "pinned or exported", func(s *scene) request { s.unrouted(); pin(s.Pool); return s.delete(s.Servers) }},
		{"an export", refuses, "pinned or exported", func(s *scene) request {
			s.unrouted()
			fixture.Annotated(s.Pool, v1alpha1.ExportAnnotation, "ClusterSet")
			return s.delete(s.Picker)
		}},
		{"weight 0", warns, "weight 0", func(s *scene) request {
			s.Route.Spec.Rules[0].BackendRefs[0].Weight = new(int32(0))
			return s.delete(s.Servers)
		}},
		{"a mirror", warns, "mirror", func(s *scene) request {
			s.Route.Spec.Rules = []gatewayv1.HTTPRouteRule{{Filters: []gatewayv1.HTTPRouteFilter{{RequestMirror: &gatewayv1.HTTPRequestMirrorFilter{BackendRef: fixture.Backend(s.Pool)}}}}}
			return s.delete(s.Servers)
		}},
		{"a route that no grant permits", silent, "", func(s *scene) request { s.Route.Namespace = "stranger"; return s.delete(s.Servers) }},
		{"a route that is being deleted", silent, "", func(s *scene) request { s.Route.DeletionTimestamp = &deletedAt; return s.delete(s.Servers) }},
		{"each link is judged alone", refuses, "a ready model server", func(s *scene) request { s.Picker.Status.ReadyReplicas = 0; return s.delete(s.Servers) }},
	})
}

func TestWhatIsAlwaysAdmitted(t *testing.T) {
	owned := []metav1.OwnerReference{{UID: "llm", Controller: new(true)}}
	expectGuards(t, []guardCase{
		{"an orphan delete", excuses, "leaves its Pods running", func(s *scene) request { s.request = orphan; return s.delete(s.Servers) }},
		{"a service account's update to 0", excuses, "a service account asks", func(s *scene) request { s.request = controller; return s.scaleToZero(s.Servers) }},
		{"its delete of an owned object", excuses, "controlling owner", func(s *scene) request {
			s.request, s.Servers.OwnerReferences = controller, owned
			return s.delete(s.Servers)
		}},
		{"not of one with no owner", refuses, "chat", func(s *scene) request { s.request = controller; return s.delete(s.Servers) }},
		{"nor a person's", refuses, "chat", func(s *scene) request { s.Servers.OwnerReferences = owned; return s.delete(s.Servers) }},
		{"in kube-system", excuses, "leave kube-system alone", func(s *scene) request {
			s.Gateway.Namespace, s.Route.Spec.ParentRefs[0].Namespace = metav1.NamespaceSystem, new(gatewayv1.Namespace(metav1.NamespaceSystem))
			return s.delete(s.Gateway)
		}},
		{"in a terminating namespace", silent, "", func(s *scene) request { s.namespace.DeletionTimestamp = &deletedAt; return s.delete(s.Servers) }},

		{"a Helm uninstall", excuses, "same Helm release", func(s *scene) request {
			inRelease(s.Objects()...)
			s.pickerDeleted(4 * time.Minute)
			return s.delete(s.Picker)
		}},
		{"not after five minutes", refuses, "helm rollback llama", func(s *scene) request {
			inRelease(s.Objects()...)
			s.pickerDeleted(6 * time.Minute)
			return s.delete(s.Picker)
		}},
		{"nor while its picker Service stands", refuses, "chat", func(s *scene) request { inRelease(s.Objects()...); return s.delete(s.Servers) }},
		{"at any time if the release has no picker Service", excuses, "same Helm release", func(s *scene) request { inRelease(s.Route, s.Servers); return s.delete(s.Servers) }},
		{"not if a route is outside the release", refuses, "HTTPRoute models/other", func(s *scene) request {
			inRelease(s.Route, s.Servers)
			add(s, fixture.HTTPRoute("models", "other", s.Pool))
			return s.delete(s.Servers)
		}},
		{"nor if the route is pinned", refuses, "pinned", func(s *scene) request { inRelease(s.Route, s.Servers); pin(s.Route); return s.delete(s.Servers) }},
		{"nor if the pool is", refuses, "pinned", func(s *scene) request { inRelease(s.Route, s.Servers); pin(s.Pool); return s.delete(s.Servers) }},

		{"the last workload, with no ready replica", warns, "was not ready", func(s *scene) request { s.Servers.Status.ReadyReplicas = 0; return s.delete(s.Servers) }},
		{"one of two with none", silent, "", func(s *scene) request {
			s.Servers.Status.ReadyReplicas, s.green().Status.ReadyReplicas = 0, 0
			return s.delete(s.Servers)
		}},
	})
}

func TestEditsDrawAWarning(t *testing.T) {
	expectGuards(t, []guardCase{
		{"a pool's selector", warns, "It leaves none of 1 ready Pod.", func(s *scene) request {
			return s.edit(s.Pool, func() { s.Pool.Spec.Selector.MatchLabels["tier"] = "serving" })
		}},
		{"a pool's ports", warns, "PortNotDeclared", func(s *scene) request { return s.edit(s.Pool, func() { s.Pool.Spec.TargetPorts[0].Number = 8001 }) }},
		{"a pool's picker", warns, "PickerNotFound", func(s *scene) request { return s.edit(s.Pool, func() { s.Pool.Spec.EndpointPickerRef.Name = "typo" }) }},
		{"the Service's selector", warns, "has app=epp", func(s *scene) request { return s.edit(s.Service, func() { s.Service.Spec.Selector["app"] = "epp-v2" }) }},
		{"the Service's port", warns, "has no port 9002", func(s *scene) request { return s.edit(s.Service, func() { s.Service.Spec.Ports[0].Port = 9003 }) }},
		{"the Service's target port", warns, "PortNotDeclared", func(s *scene) request {
			return s.edit(s.Service, func() { s.Service.Spec.Ports[0].TargetPort.IntVal = 9003 })
		}},
		{"a template's labels", warns, "SelectorMatchesNothing", func(s *scene) request {
			return s.edit(s.Servers, func() { s.Servers.Spec.Template.Labels["app"] = "lama" })
		}},
		{"a template's ports", warns, "UNDO", func(s *scene) request {
			return s.edit(s.Servers, func() { s.Servers.Spec.Template.Spec.Containers[0].Ports[0].ContainerPort = 8100 })
		}},
		{"a picker's flags", warns, "--pool-name=other", func(s *scene) request {
			return s.edit(s.Picker, func() { s.Picker.Spec.Template.Spec.Containers[0].Args[1] = "other" })
		}},
		{"a grant", warns, "NotGranted", func(s *scene) request {
			grant := s.routeFromElsewhere()
			return s.edit(grant, func() { grant.Spec.From[0].Namespace = "other" })
		}},
		{"a role", warns, "list and watch pods", func(s *scene) request { return s.edit(s.Role, func() { s.Role.Rules = s.Role.Rules[:1] }) }},
		{"a binding", warns, "PickerLacksAccess", func(s *scene) request { return s.edit(s.Binding, func() { s.Binding.Subjects[0].Name = "other" }) }},
		{"a Gateway's listeners", warns, "No listener", func(s *scene) request {
			s.Route.Spec.Hostnames = []gatewayv1.Hostname{"chat.example.com"}
			return s.edit(s.Gateway, func() { s.Gateway.Spec.Listeners[0].Hostname = new(gatewayv1.Hostname("*.example.org")) })
		}},
		{"a route's parents", warns, "GatewayNotFound", func(s *scene) request { return s.edit(s.Route, func() { s.Route.Spec.ParentRefs[0].Name = "typo" }) }},
		{"taking them all away", warns, "names no Gateway", func(s *scene) request { return s.edit(s.Route, func() { s.Route.Spec.ParentRefs = nil }) }},
		{"weight to a pool that cannot serve", warns, "NoReadyReplicas", func(s *scene) request {
			s.Servers.Status.ReadyReplicas, s.Route.Spec.Rules[0].BackendRefs[0].Weight = 0, new(int32(0))
			return s.edit(s.Route, func() { s.Route.Spec.Rules[0].BackendRefs[0].Weight = nil })
		}},

		{"but not adding it with weight 0", silent, "", func(s *scene) request {
			s.Servers.Status.ReadyReplicas, s.Route.Spec.Rules[0].BackendRefs[0].Weight = 0, new(int32(0))
			rules := s.Route.Spec.Rules
			s.unrouted()
			return s.edit(s.Route, func() { s.Route.Spec.Rules = rules })
		}},
		{"nor scaling up from 0", silent, "", func(s *scene) request {
			s.Servers.Spec.Replicas, s.Servers.Status.ReadyReplicas = new(int32(0)), 0
			return s.edit(s.Servers, func() { s.Servers.Spec.Replicas = new(int32(1)) })
		}},
		{"nor mending a selector before the servers are ready", silent, "", func(s *scene) request {
			s.Pool.Spec.Selector.MatchLabels["app"], s.Servers.Status.ReadyReplicas = "lama", 0
			return s.edit(s.Pool, func() { s.Pool.Spec.Selector.MatchLabels["app"] = "llama" })
		}},
	})
}

func TestAWarningClaimsOnlyTheCutsThatAreCertain(t *testing.T) {
	for name, test := range map[string]struct {
		verb string
		do   func(s *scene) request
	}{
		"the last picker": {"cuts", func(s *scene) request { return s.delete(s.Picker) }},
		"that of a pool that fails open": {"may cut", func(s *scene) request {
			s.Pool.Spec.EndpointPickerRef.FailureMode = "FailOpen"
			return s.delete(s.Picker)
		}},
		"a port that no Pod declares": {"may cut", func(s *scene) request { return s.edit(s.Pool, func() { s.Pool.Spec.TargetPorts[0].Number = 8001 }) }},
		"an orphan delete":            {"may cut", func(s *scene) request { s.request = orphan; return s.delete(s.Servers) }},
	} {
		t.Run(name, func(t *testing.T) {
			expectText(t, text(test.do(newScene())(defaults)), test.verb+" HTTPRoute models/chat.")
		})
	}
}

func TestWhoseModeApplies(t *testing.T) {
	const hard, soft = v1alpha1.ModeStrict, v1alpha1.ModeHold
	for name, test := range map[string]struct {
		fallback v1alpha1.Mode
		want     result
		do       func(s *scene) request
	}{
		"a workload takes its pool's": {soft, refuses, func(s *scene) request { setMode(s.Pool, hard); return s.delete(s.Servers) }},
		"also where that is softer":   {hard, warns, func(s *scene) request { setMode(s.Pool, soft); return s.delete(s.Binding) }},
		"its own comes first": {hard, warns, func(s *scene) request {
			setMode(s.Pool, hard)
			setMode(s.Servers, v1alpha1.ModeNone)
			return s.delete(s.Servers)
		}},
		"a CRD takes the pools'":        {soft, refuses, func(s *scene) request { setMode(s.Pool, hard); return s.deleteCRD(kinds.HTTPRouteKind) }},
		"a pool pins no Gateway":        {soft, warns, func(s *scene) request { setMode(s.Pool, hard); return s.delete(s.Gateway) }},
		"a Gateway has its namespace's": {soft, refuses, func(s *scene) request { setMode(s.namespace, hard); return s.delete(s.Gateway) }},
		"a pool pins no Namespace":      {soft, warns, func(s *scene) request { setMode(s.Pool, hard); pin(s.Pool); return s.delete(s.namespace) }},
		"a tenant pins no ClusterRole": {soft, warns, func(s *scene) request {
			setMode(s.namespace, hard)
			role, _ := s.clusterRights()
			return s.delete(role)
		}},
		"the strictest pool decides": {soft, refuses, func(s *scene) request {
			second := add(s, fixture.Pool("models", "second", ""))
			second.Spec.Selector = s.Pool.Spec.Selector
			add(s, fixture.HTTPRoute("models", "second", second))
			setMode(second, hard)
			return s.delete(s.Servers)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if verdict := test.do(newScene())(policy.Policy{DefaultMode: test.fallback}); resultOf(verdict) != test.want {
				t.Errorf("it %s, want that it %s:\n%s", resultOf(verdict), test.want, text(verdict))
			}
		})
	}
}

func TestAPathRefusalInFull(t *testing.T) {
	const want = `Deployment models/llama is on a serving path, and was not deleted.
InferencePool models/llama is then left without a ready model server.
That would cut:
  HTTPRoute models/chat
To replace it, first start the new model servers and wait until one is ready.
To retire the model, first remove or retarget what uses it:
  kubectl delete httproute/chat -n models
Or turn its protection off, and cut their traffic:
  kubectl annotate --overwrite deployment/llama -n models poolwarden.dev/protection=none`
	s := newScene()
	if got := text(s.delete(s.Servers)(strict)); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestAVerdictRestsOnFewObjects(t *testing.T) {
	s := newScene()
	for i := range 20 {
		add(s, fixture.HTTPRoute("models", fmt.Sprint("more", i), s.Pool))
	}
	if got := fmt.Sprint(s.delete(s.Servers)(strict).RestsOn); got != "[HTTPRoute models/chat InferencePool models/llama Namespace models]" {
		t.Errorf("a refusal rests on %s", got)
	}
	s.green()
	if got := s.delete(s.Servers)(strict).RestsOn; !slices.Contains(got, kinds.DeploymentKind.Ref("models", "green")) {
		t.Errorf("a delete that is let through rests on %s", got)
	}
}

func TestTheParentThatStaysIsReadAgainWhateverItsKind(t *testing.T) {
	s := newScene()
	add(s, fixture.Gateway("models", "inner"))
	set := s.attachToListenerSetOf("inner")
	if got := fmt.Sprint(s.delete(s.Gateway)(strict).RestsOn); got != "[ListenerSet models/more Gateway models/inner]" {
		t.Errorf("the delete of the Gateway rests on %s", got)
	}
	if got := s.delete(set)(strict).RestsOn; !slices.Contains(got, ref(kinds.GatewayKind, "edge")) {
		t.Errorf("the delete of the ListenerSet rests on %s", got)
	}
}

func TestUndoIsACommandOnlyIfItIsWhole(t *testing.T) {
	undo := func(value string) string {
		return policy.Undo(ref(kinds.PoolKind, "llama"), []jsonpatch.Operation{
			jsonpatch.NewOperation("replace", "/metadata/generation", 1), jsonpatch.NewOperation("replace", "/spec/x", value),
		})
	}
	expectText(t, undo("it's"), `kubectl patch inferencepool/llama -n models --type=json -p '[{"op":"replace","path":"/spec/x","value":"it'\''s"}]'`)
	if got := undo(strings.Repeat("x", 1000)); strings.Contains(got, "kubectl") {
		t.Errorf("a command that will be cut short: %s", got)
	}
}
