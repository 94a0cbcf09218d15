package graph

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// PathNamespaces returns the namespaces that hold a part of some path that counts, sorted.
// It is asked after every change, so it finds the users of only those pools that could add a namespace.
func PathNamespaces(g Graph) []string {
	namespaces, parents, judged := sets.New[string](), sets.New[kinds.Ref](), sets.New[kinds.Ref]()
	judge := func(ref kinds.Ref) {
		pool := Get[*kinds.Pool](g, ref)
		if pool == nil || judged.Has(ref) {
			return
		}
		judged.Insert(ref)
		u := Users(g, pool.Object)
		if u.InUse() {
			namespaces.Insert(pool.Namespace)
		}
		for _, route := range u.Routes {
			namespaces.Insert(route.Namespace)
			for _, parent := range route.Parents {
				parents.Insert(parent.Gateway)
			}
		}
	}
	for route := range each[*kinds.Route](g, "", kinds.Referrers()...) {
		isNew := !namespaces.Has(route.Namespace) || slices.ContainsFunc(route.Parents, func(p kinds.Parent) bool { return !parents.Has(p.Gateway) })
		for _, backend := range route.Backends {
			if backend.Kind != kinds.ServiceKind && (isNew || !namespaces.Has(backend.Namespace)) {
				judge(backend.Ref)
			}
		}
	}
	for pool := range each[*kinds.Pool](g, "", kinds.Pools()...) {
		if (pool.Pin != nil || pool.Exported) && !namespaces.Has(pool.Namespace) {
			judge(pool.Ref)
		}
	}
	for parent := range parents {
		if gateway := Get[*kinds.Gateway](g, parent); gateway != nil {
			namespaces.Insert(gateway.Namespace, cmp.Or(gateway.Extends.Namespace, gateway.Namespace))
		}
	}
	return sets.List(namespaces)
}
