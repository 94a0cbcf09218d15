package admission

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// largestRoute has as many rules, backends and filters as the CRD allows, and last as its very last reference.
// The API server takes seconds to validate it, so its tests run alone.
func largestRoute(namespace string, last metav1.Object, backend func(n int) gatewayv1.BackendObjectReference) *gatewayv1.HTTPRoute {
	const most = 16
	n := 0
	next := func() gatewayv1.BackendObjectReference { n++; return backend(n) }
	mirrors := func() (filters []gatewayv1.HTTPRouteFilter) {
		for range most {
			filters = append(filters, mirror(next()))
		}
		return filters
	}
	route := fixture.HTTPRoute(namespace, "largest")
	route.Spec.Rules = make([]gatewayv1.HTTPRouteRule, most)
	for i := range route.Spec.Rules {
		rule := &route.Spec.Rules[i]
		rule.Filters = mirrors()
		for range most {
			rule.BackendRefs = append(rule.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: gatewayv1.BackendRef{BackendObjectReference: next()}, Filters: mirrors()})
		}
	}
	route.Spec.Rules[most-1].BackendRefs[most-1].Filters[most-1] = mirror(fixture.Backend(last))
	return route
}

// A match condition that runs out of CEL's budget skips its webhook without a word.
func TestTheMatchConditionReachesTheEndOfTheLargestRoute(t *testing.T) {
	s := alone(t)
	s.serve(controlplane.OperatorOptions{})
	route := largestRoute(s.Namespace, fixture.Pool(s.Namespace, "missing", ""), func(int) gatewayv1.BackendObjectReference {
		return gatewayv1.BackendObjectReference{
			Group: new(gatewayv1.Group(strings.Repeat("g", 253))), Kind: new(gatewayv1.Kind(strings.Repeat("K", 63))), Name: "other",
		}
	})
	s.warned(s.alice.create(route, client.DryRunAll), "/missing does not exist") // too large to store
}

func TestTheLargestRouteIsJudgedAndCounts(t *testing.T) {
	s := alone(t)
	s.serve(controlplane.OperatorOptions{})
	pool := fixture.Pool(s.Namespace, "llama", "")
	missing := func(prefix string) *gatewayv1.HTTPRoute {
		return largestRoute(s.Namespace, pool, func(n int) gatewayv1.BackendObjectReference {
			return fixture.Backend(fixture.Pool(s.Namespace, fmt.Sprint(prefix, n), ""))
		})
	}
	s.Create(pool)
	s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse) // so the cache has it
	route := missing("a")
	s.warned(s.alice.create(route), "/a1 does not exist", "4597 more references may be wrong")
	s.warned(s.alice.retarget(route, missing("b").Spec.Rules), "/b1 does not exist", "4597 more references may be wrong")
	s.refused(s.alice.delete(pool), "/largest")
	s.Delete(route)
}
