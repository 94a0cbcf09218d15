package kinds

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"
)

const poolGroup = "group: inference.networking.k8s.io"

func routeWith(tb testing.TB, backendRefs string) *gatewayv1.HTTPRoute {
	tb.Helper()
	route := &gatewayv1.HTTPRoute{}
	if err := yaml.UnmarshalStrict([]byte("{metadata: {namespace: a, name: chat}, spec: {rules: [{backendRefs: ["+backendRefs+"]}]}}"), route); err != nil {
		tb.Fatal(err)
	}
	return route
}

func routeOf[R any](tb testing.TB, kind *Kind, route R) *Route {
	tb.Helper()
	object := kind.New()
	if encoded, err := json.Marshal(route); err != nil || json.Unmarshal(encoded, object) != nil {
		tb.Fatalf("cannot encode %+v: %v", route, err)
	}
	return kind.Summarize(object).(*Route)
}

// byTarget compares what is named. Where it is named is tested through the advice that depends on it.
var byTarget = []cmp.Option{cmp.Comparer(func(a, b *Kind) bool { return a == b }), cmpopts.IgnoreFields(Backend{}, "Needed", "Places")}

var backendCases = map[string]struct {
	backendRefs string
	backends    []Backend
	misses      []NearMiss
}{
	"a pool":                  {backendRefs: "{" + poolGroup + ", kind: InferencePool, name: p}", backends: []Backend{{Ref: Ref{PoolKind, "a", "p"}}}},
	"a pool elsewhere":        {backendRefs: "{" + poolGroup + ", kind: InferencePool, name: p, namespace: b}", backends: []Backend{{Ref: Ref{PoolKind, "b", "p"}}}},
	"a Service by default":    {backendRefs: "{name: s}", backends: []Backend{{Ref: Ref{ServiceKind, "a", "s"}}}},
	"only with weight 0":      {backendRefs: "{name: s, weight: 0}, {name: s, weight: 0}", backends: []Backend{{Ref: Ref{ServiceKind, "a", "s"}, ZeroWeight: true}}},
	"once with a weight":      {backendRefs: "{name: s, weight: 0}, {name: s}, {name: s, weight: 0}", backends: []Backend{{Ref: Ref{ServiceKind, "a", "s"}}}},
	"no group":                {backendRefs: "{kind: InferencePool, name: p}", misses: []NearMiss{{Ref{PoolKind, "a", "p"}, "", "InferencePool"}}},
	"no kind":                 {backendRefs: "{" + poolGroup + ", name: p}", misses: []NearMiss{{Ref{PoolKind, "a", "p"}, "inference.networking.k8s.io", "Service"}}},
	"lower case and plural":   {backendRefs: "{" + poolGroup + ", kind: inferencepools, name: p}", misses: []NearMiss{{Ref{PoolKind, "a", "p"}, "inference.networking.k8s.io", "inferencepools"}}},
	"the old group":           {backendRefs: "{group: " + OldPoolGroup + ", kind: InferencePool, name: p}", backends: []Backend{{Ref: Ref{OldPoolKind, "a", "p"}}}},
	"an import is no mistake": {backendRefs: "{group: " + OldPoolGroup + ", kind: InferencePoolImport, name: p}"},
	"another project's kinds": {backendRefs: "{group: example.com, kind: InferencePool, name: p}, {group: example.com, kind: Service, name: s}"},
	"filters without a body":  {backendRefs: "{group: example.com, name: s, filters: [{type: RequestMirror}, {type: ExternalAuth}]}"},
}

func TestBackends(t *testing.T) {
	for name, tc := range backendCases {
		t.Run(name, func(t *testing.T) {
			route := routeOf(t, HTTPRouteKind, routeWith(t, tc.backendRefs))
			if diff := cmp.Diff(tc.backends, route.Backends, byTarget...) + cmp.Diff(tc.misses, route.NearMisses, byTarget...); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestSince(t *testing.T) {
	old := routeOf(t, HTTPRouteKind, routeWith(t, "{name: kept, weight: 0}, {name: dropped}, {kind: InferencePool, name: old-mistake}"))
	added := routeOf(t, HTTPRouteKind, routeWith(t, "{name: kept}, {name: added}, {kind: InferencePool, name: old-mistake}, {kind: InferencePool, name: new-mistake}")).Since(old)
	if diff := cmp.Diff([]Backend{{Ref: Ref{ServiceKind, "a", "added"}}}, added.Backends, byTarget...) +
		cmp.Diff([]NearMiss{{Ref{PoolKind, "a", "new-mistake"}, "", "InferencePool"}}, added.NearMisses, byTarget...); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// FuzzRouteOf compares the extraction with a walk of the JSON that knows only the names of fields.
func FuzzRouteOf(f *testing.F) {
	seeds := []string{"{name: s, filters: [{type: ExternalAuth, externalAuth: {backendRef: {name: auth}}, requestMirror: {backendRef: {name: copy}}}]}"}
	for _, tc := range backendCases {
		seeds = append(seeds, tc.backendRefs)
	}
	for _, backendRefs := range seeds {
		seed, err := json.Marshal(routeWith(f, backendRefs))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var httpRoute gatewayv1.HTTPRoute
		if json.Unmarshal(data, &httpRoute) == nil {
			expectBackends(t, routeOf(t, HTTPRouteKind, &httpRoute), httpRoute.Spec)
		}
		var grpcRoute gatewayv1.GRPCRoute
		if json.Unmarshal(data, &grpcRoute) == nil {
			expectBackends(t, routeOf(t, GRPCRouteKind, &grpcRoute), grpcRoute.Spec)
		}
	})
}

func expectBackends[Spec any](t *testing.T, route *Route, spec Spec) {
	t.Helper()
	var tree any
	if encoded, err := json.Marshal(spec); err != nil || json.Unmarshal(encoded, &tree) != nil {
		t.Fatalf("cannot encode %+v: %v", spec, err)
	}
	want := walk(route.Namespace, "", tree)
	slices.SortFunc(want, Compare)
	var got []Ref
	for _, backend := range route.Backends {
		got = append(got, backend.Ref)
	}
	if diff := cmp.Diff(slices.Compact(want), got, byTarget...); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func walk(namespace, field string, node any) (found []Ref) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			found = append(found, walk(namespace, field, item)...)
		}
	case map[string]any:
		for key, value := range node {
			found = append(found, walk(namespace, key, value)...)
		}
		text := func(key, fallback string) string {
			if value, ok := node[key].(string); ok && value != "" {
				return value
			}
			return fallback
		}
		groupKind := text("group", "core") + " " + text("kind", "Service")
		if strings.HasPrefix(field, "backendRef") && text("group", "") != "core" && (groupKind == "core Service" || groupKind == "inference.networking.k8s.io InferencePool" || groupKind == OldPoolGroup+" InferencePool") {
			found = append(found, Ref{Find(text("group", ""), text("kind", "Service")), text("namespace", namespace), text("name", "")})
		}
	}
	return found
}
