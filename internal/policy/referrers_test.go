package policy_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func referrerOf(kind fixture.Custom, spec string) *kinds.Route {
	spec = strings.ReplaceAll(spec, "BLUE", fixture.PoolReference(bluePool))
	return fixture.Summary[*kinds.Route](kinds.Find(kind.Group, kind.Kind), kind.New("models", "chat", spec))
}

func TestAdviceForOtherReferrers(t *testing.T) {
	pair := fixture.Custom{Group: "example.com", Version: "v1", Kind: "Pair"}
	if kinds.Find(pair.Group, pair.Kind) == nil {
		if err := kinds.Configure(v1alpha1.Referrer{
			Group: pair.Group, Kind: pair.Kind, Plural: "pairs", Versions: []string{"v1"}, BackendRefs: []string{"spec.rules[].first", "spec.rules[].second"},
		}); err != nil {
			t.Fatal(err)
		}
	}
	const custom = "{custom: {backendRef: BLUE}}"
	for _, test := range []struct {
		kind         fixture.Custom
		spec, advice string
	}{
		{fixture.AgentgatewayModel, custom, "kubectl delete agentgatewaymodel/chat -n models"},
		{fixture.AgentgatewayBackend, "{ai: {provider: " + custom + "}}", "kubectl delete agentgatewaybackend/chat"},
		{fixture.AgentgatewayBackend, "{ai: {groups: [{providers: [{openai: {}}, " + custom + "]}]}}", `{"op":"remove","path":"/spec/ai/groups/0/providers/1"}`},
		// A group must have a provider.
		{fixture.AgentgatewayBackend, "{ai: {groups: [{providers: [{openai: {}}]}, {providers: [" + custom + "]}]}}", "kubectl edit"},
		{fixture.AIGatewayRoute, "{rules: [{backendRefs: [{name: openai}]}, {backendRefs: [BLUE]}]}", `{"op":"remove","path":"/spec/rules/1/backendRefs/0"}`},
		// To remove the rule would take the second backend along.
		{pair, "{rules: [{first: BLUE, second: {name: web}}, {first: {name: web}}]}", "kubectl edit pair.example.com/chat"},
	} {
		expectText(t, policy.Detach(referrerOf(test.kind, test.spec), []kinds.Ref{ref(kinds.PoolKind, "blue")}).Command, test.advice)
	}
}

func TestAnAIServiceBackendIsNoService(t *testing.T) {
	if route := referrerOf(fixture.AIGatewayRoute, "{rules: [{backendRefs: [{name: epp}]}]}"); len(route.Backends) > 0 {
		t.Errorf("it names %v", route.Backends)
	}
}

func TestAGeneratedRoute(t *testing.T) {
	const following, gone = "kubectl delete aigatewayroute/chat -n models\nOr turn", "what generated its routes has been deleted"
	for name, test := range map[string]struct {
		change  func(g *graph.Memory, generator, generated *kinds.Route)
		outcome policy.Outcome
		phrase  string
	}{
		"whose generator stands":       {func(*graph.Memory, *kinds.Route, *kinds.Route) {}, policy.Refuse, following},
		"whose generator is going":     {func(_ *graph.Memory, generator, _ *kinds.Route) { generator.DeletedAt = &deletedAt }, policy.Hold, gone},
		"whose generator is gone":      {func(g *graph.Memory, generator, _ *kinds.Route) { g.Remove(generator.Ref) }, policy.Hold, gone},
		"whose generator was replaced": {func(_ *graph.Memory, generator, _ *kinds.Route) { generator.UID = "second" }, policy.Refuse, "should go by itself"},
		"that is being orphaned": {func(_ *graph.Memory, generator, _ *kinds.Route) {
			generator.DeletedAt, generator.Orphaning = &deletedAt, true
		}, policy.Refuse, "HTTPRoute models/chat"},
		"whose owner is of no known kind": {func(g *graph.Memory, generator, generated *kinds.Route) {
			g.Remove(generator.Ref)
			generated.Controller.Kind = "Other"
		}, policy.Refuse, "HTTPRoute models/chat"},
		"beside another route": {func(g *graph.Memory, generator, _ *kinds.Route) {
			g.Remove(generator.Ref)
			g.Put(fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, fixture.HTTPRoute("models", "other", bluePool)))
		}, policy.Refuse, "HTTPRoute models/other"},
	} {
		t.Run(name, func(t *testing.T) {
			generator := referrerOf(fixture.AIGatewayRoute, "{rules: [{backendRefs: [BLUE]}]}")
			generated := fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, fixture.HTTPRoute("models", "chat", bluePool))
			generator.UID, generated.Controller = "first", &metav1.OwnerReference{APIVersion: "aigateway.envoyproxy.io/v1alpha1", Kind: "AIGatewayRoute", Name: "chat", UID: "first"}
			var g graph.Memory
			g.Put(generator, generated)
			test.change(&g, generator, generated)
			target := kinds.Object{Ref: ref(kinds.PoolKind, "blue"), Finalizers: []string{v1alpha1.Finalizer}}
			expectVerdict(t, defaults.Delete(person, graph.Users(&g, target)), test.outcome, test.phrase)
		})
	}
}

func TestAnOldPoolKeepsItsPickerWhileTheV1CRDGoes(t *testing.T) {
	old := fixture.OldPoolOf("models", "blue", "epp")
	var g graph.Memory
	g.Put(kinds.PoolOf(bluePool), fixture.Summary[*kinds.Pool](kinds.OldPoolKind, old), &kinds.Object{Ref: kinds.PoolKind.CRD(), DeletedAt: &deletedAt},
		fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, fixture.HTTPRoute("models", "new", bluePool)),
		fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, fixture.HTTPRoute("models", "old", old)))
	expectText(t, policy.InUse(graph.Users(&g, kinds.ServiceOf(sharedPicker).Object)).Message, "Used by 1 route: HTTPRoute models/old.")
}

func TestAPickerThatFollowsOneTwinServesBoth(t *testing.T) {
	old := fixture.Summary[*kinds.Pool](kinds.OldPoolKind, fixture.OldPoolOf("models", "llama", "epp"))
	s := newScene()
	s.Picker.Spec.Template.Spec.Containers[0].Args = []string{"--pool-name=llama", "--pool-group=" + kinds.PoolKind.Group}
	g := s.graph()
	g.Put(old)
	if problems := graph.Problems(g, old); len(problems) > 0 {
		t.Errorf("with its twin: %v", problems)
	}
	g.Remove(kinds.PoolOf(s.Pool).Ref)
	if problems := graph.Problems(g, old); len(problems) == 0 || problems[0].Reason != v1alpha1.ReasonPickerServesOtherPool {
		t.Errorf("without it: %v", problems)
	}
}
