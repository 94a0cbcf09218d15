package kinds

import (
	"testing"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"
)

func TestPermitted(t *testing.T) {
	const from, to = "{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: tenant}", "{" + poolGroup + ", kind: InferencePool}"
	for name, tc := range map[string]struct {
		namespace, from, to string
		want                bool
	}{
		"every pool":                    {"models", from, to, true},
		"this pool":                     {"models", from, "{" + poolGroup + ", kind: InferencePool, name: llama}", true},
		"another pool":                  {"models", from, "{" + poolGroup + ", kind: InferencePool, name: mistral}", false},
		"Services":                      {"models", from, `{group: "", kind: Service}`, false},
		"the old group":                 {"models", from, "{group: " + OldPoolGroup + ", kind: InferencePool}", false},
		"from another kind":             {"models", "{group: gateway.networking.k8s.io, kind: GRPCRoute, namespace: tenant}", to, false},
		"from another group":            {"models", "{group: example.com, kind: HTTPRoute, namespace: tenant}", to, false},
		"from another namespace":        {"models", "{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: other}", to, false},
		"made in the route's namespace": {"tenant", from, to, false},
	} {
		t.Run(name, func(t *testing.T) {
			var grant gatewayv1.ReferenceGrant
			if err := yaml.UnmarshalStrict([]byte("{metadata: {namespace: "+tc.namespace+"}, spec: {from: ["+tc.from+"], to: ["+tc.to+"]}}"), &grant); err != nil {
				t.Fatal(err)
			}
			if _, got := Permitted(Ref{HTTPRouteKind, "tenant", "chat"}, Ref{PoolKind, "models", "llama"}, []*Grant{GrantKind.Summarize(&grant).(*Grant)}); got != tc.want {
				t.Errorf("got %t, want %t", got, tc.want)
			}
		})
	}
}
