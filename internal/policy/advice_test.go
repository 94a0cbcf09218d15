package policy_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/randomroute"
)

// Blue and green share a picker.
var (
	bluePool, greenPool, redPool = fixture.Pool("models", "blue", "epp"), fixture.Pool("models", "green", "epp"), fixture.Pool("models", "red", "")
	sharedPicker, webService     = fixture.Service("models", "epp"), fixture.Service("models", "web")
)

// usageWith returns the target's usage where the route, if there is one, is the only one.
func usageWith(route *gatewayv1.HTTPRoute, target kinds.Ref) graph.Usage {
	var g graph.Memory
	g.Put(kinds.PoolOf(bluePool), kinds.PoolOf(greenPool), kinds.PoolOf(redPool), kinds.ServiceOf(sharedPicker))
	if route != nil {
		g.Put(fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, route))
	}
	return graph.Users(&g, graph.Meta(&g, target))
}

// follow does to the route what a command would. It returns nil for a delete.
func follow(command string, route *gatewayv1.HTTPRoute) (*gatewayv1.HTTPRoute, error) {
	if command == "kubectl delete httproute/chat -n models" {
		return nil, nil
	}
	patch, err := jsonpatch.DecodePatch([]byte(strings.Trim(strings.TrimPrefix(command, "kubectl patch httproute/chat -n models --type=json -p "), "'")))
	if err != nil {
		return nil, err
	}
	document, err := json.Marshal(route)
	if err != nil {
		return nil, err
	}
	if document, err = patch.Apply(document); err != nil {
		return nil, err
	}
	patched := &gatewayv1.HTTPRoute{}
	return patched, json.Unmarshal(document, patched)
}

func TestAdviceFreesTheTargetAndNothingElse(t *testing.T) {
	for target, entrances := range map[kinds.Ref][]string{ref(kinds.PoolKind, "blue"): {"blue"}, ref(kinds.ServiceKind, "epp"): {"epp", "blue", "green"}} {
		t.Run(target.Name, rapid.MakeCheck(func(t *rapid.T) {
			// With few backends to draw from, some routes lead nowhere else.
			backends := []metav1.Object{bluePool, greenPool, sharedPicker, redPool, webService}[:rapid.IntRange(1, 5).Draw(t, "backends")]
			route := fixture.HTTPRoute("models", "chat")
			route.Generation, route.Spec.Rules = 7, randomroute.Rules(backends...).Draw(t, "rules")
			want, serves := randomroute.Without(route.Spec.Rules, entrances...)

			for _, step := range policy.Unblock(usageWith(route, target)) {
				var err error
				if route, err = follow(step.Command, route); err != nil {
					t.Fatalf("%s: %v", step.Command, err)
				}
			}
			if verdict := defaults.Delete(person, usageWith(route, target)); verdict.Outcome != policy.Allow {
				t.Fatalf("after the advice: %s", verdict.Message)
			}
			if route == nil && serves {
				t.Fatal("the advice deleted a route that has other backends")
			} else if route != nil {
				if diff := cmp.Diff(want, route.Spec.Rules, cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("the rules, -want +got:\n%s", diff)
				}
			}
		}))
	}
}

func TestStaleAdviceChangesNothing(t *testing.T) {
	for name, change := range map[string]func(*gatewayv1.HTTPRoute){
		"the route was edited":                   func(route *gatewayv1.HTTPRoute) { route.Generation++ },
		"it was made again in another order":     func(route *gatewayv1.HTTPRoute) { route.Spec.Rules = fixture.Rules(greenPool, bluePool) },
		"it was made again without that backend": func(route *gatewayv1.HTTPRoute) { route.Spec.Rules = fixture.Rules(greenPool) },
	} {
		t.Run(name, func(t *testing.T) {
			route := fixture.HTTPRoute("models", "chat", bluePool, greenPool)
			route.Generation = 1
			command := policy.Unblock(usageWith(route, ref(kinds.PoolKind, "blue")))[0].Command
			change(route)
			if _, err := follow(command, route); err == nil || !strings.Contains(err.Error(), "test failed") {
				t.Errorf("want a failed test, got %v", err)
			}
		})
	}
}

func TestAdviceSaysWhereToEdit(t *testing.T) {
	helm := map[string]string{"meta.helm.sh/release-name": "llama", "meta.helm.sh/release-namespace": "models"}
	for place, meta := range map[string]metav1.ObjectMeta{
		`the Helm release "models/llama"`:    {Annotations: helm},
		`the Argo CD Application "tracked"`:  {Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "tracked:gateway.networking.k8s.io/HTTPRoute:models/chat"}},
		`the Argo CD Application "labelled"`: {Labels: map[string]string{"argocd.argoproj.io/instance": "labelled"}},
		`the Flux Kustomization "flux/apps"`: {Labels: map[string]string{"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"}},
		`the Flux HelmRelease "flux/llama"`:  {Annotations: helm, Labels: map[string]string{"helm.toolkit.fluxcd.io/name": "llama", "helm.toolkit.fluxcd.io/namespace": "flux"}},
		`LLMInferenceService "llama"`:        {Annotations: helm, OwnerReferences: []metav1.OwnerReference{{Kind: "LLMInferenceService", Name: "llama", UID: "owner", Controller: new(true)}}},
	} {
		route := fixture.HTTPRoute("models", "chat", bluePool, greenPool)
		route.Labels, route.Annotations, route.OwnerReferences = meta.Labels, meta.Annotations, meta.OwnerReferences
		expectText(t, defaults.Delete(person, usageWith(route, ref(kinds.PoolKind, "blue"))).Message, "# Make this change in "+place+", or it will be undone.")
		expectText(t, policy.DeleteStep(kinds.DeploymentKind.Meta(&meta)).Note, "Make this change in "+place+", or it will be undone.")
	}
}
