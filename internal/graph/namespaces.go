package graph

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// PathNamespaces returns the namespaces that hold a part of some path that counts, sorted.
// It goes by paths and not by Users, since a route that its pool owns serves requests although it does not hold the pool.
func PathNamespaces(g Graph) []string {
	namespaces, parents := sets.New[string](), sets.New[kinds.Ref]()
	isNew := func(parent kinds.Parent) bool { return !parents.Has(parent.Gateway) }
	for route := range each[*kinds.Route](g, "", kinds.Referrers()...) {
		for _, path := range PathsOf(route) {
			// Most paths add no namespace and no Gateway, and skipping those saves looking up their pools.
			if namespaces.HasAll(route.Namespace, path.Pool.Namespace) && !slices.ContainsFunc(route.Parents, isNew) {
				continue
			}
			if route.Terminating() || Get[*kinds.Pool](g, path.Pool) == nil || !path.permitted(g) {
				continue
			}
			namespaces.Insert(route.Namespace, path.Pool.Namespace)
			for _, parent := range route.Parents {
				parents.Insert(parent.Gateway)
			}
		}
	}
	for pool := range each[*kinds.Pool](g, "", kinds.Pools()...) {
		if pool.Pin != nil || pool.Exported() {
			namespaces.Insert(pool.Namespace)
		}
	}
	for parent := range parents {
		if gateway := Get[*kinds.Gateway](g, parent); gateway != nil {
			namespaces.Insert(gateway.Namespace, cmp.Or(gateway.Extends.Namespace, gateway.Namespace))
		}
	}
	return sets.List(namespaces)
}
