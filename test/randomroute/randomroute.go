// Package randomroute draws HTTPRoutes for property tests, and says what safe advice must leave of them.
package randomroute

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

// Rules draws rules that send to, and mirror to, some of the pools and Services. The API server accepts them.
func Rules(targets ...metav1.Object) *rapid.Generator[[]gatewayv1.HTTPRouteRule] {
	reference := rapid.Map(rapid.SampledFrom(targets), fixture.Backend)
	mirrors := rapid.SliceOfN(rapid.Map(reference, func(to gatewayv1.BackendObjectReference) gatewayv1.HTTPRouteFilter {
		return gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterRequestMirror, RequestMirror: &gatewayv1.HTTPRequestMirrorFilter{BackendRef: to}}
	}), 0, 2)
	backend := rapid.Custom(func(t *rapid.T) gatewayv1.HTTPBackendRef {
		return gatewayv1.HTTPBackendRef{
			BackendRef: gatewayv1.BackendRef{BackendObjectReference: reference.Draw(t, "backend"), Weight: new(rapid.Int32Range(0, 3).Draw(t, "weight"))},
			Filters:    mirrors.Draw(t, "mirrors"),
		}
	})
	// Lists run past ten items, where indexes no longer sort as text.
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) gatewayv1.HTTPRouteRule {
		return gatewayv1.HTTPRouteRule{BackendRefs: rapid.SliceOfN(backend, 0, 12).Draw(t, "backends"), Filters: mirrors.Draw(t, "mirrors")}
	}), 1, 12)
}

// Without returns the rules less their references to some names, and whether anything is left that could answer a request.
func Without(rules []gatewayv1.HTTPRouteRule, names ...string) (rest []gatewayv1.HTTPRouteRule, serves bool) {
	goes := func(ref gatewayv1.BackendObjectReference) bool { return slices.Contains(names, string(ref.Name)) }
	otherMirrors := func(filters []gatewayv1.HTTPRouteFilter) []gatewayv1.HTTPRouteFilter {
		return slices.DeleteFunc(filters, func(filter gatewayv1.HTTPRouteFilter) bool { return goes(filter.RequestMirror.BackendRef) })
	}
	for _, original := range rules {
		rule := original.DeepCopy()
		rule.Filters = otherMirrors(rule.Filters)
		for i := range rule.BackendRefs {
			rule.BackendRefs[i].Filters = otherMirrors(rule.BackendRefs[i].Filters)
		}
		rule.BackendRefs = slices.DeleteFunc(rule.BackendRefs, func(backend gatewayv1.HTTPBackendRef) bool { return goes(backend.BackendObjectReference) })
		serves = serves || len(original.BackendRefs) == 0 || len(rule.BackendRefs) > 0 || len(rule.Filters) > 0
		rest = append(rest, *rule)
	}
	return rest, serves
}
