package graph

import (
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// PoolsBehind returns the pools on whose paths a node lies. Some of them may not exist, and some may repeat.
func PoolsBehind(g Graph, node kinds.Node) []kinds.Ref {
	meta := node.Meta()
	switch node := node.(type) {
	case *kinds.Pool:
		return []kinds.Ref{meta.Ref}
	case *kinds.Service:
		_ = g.Need(Source{kinds.PoolKind, meta.Namespace}) // The pools that cannot be read are left out.
		return refsOf(PoolsOf(g, meta.Ref))
	case *kinds.EndpointSlice:
		return refsOf(PoolsOf(g, node.Service))
	case *kinds.PoolUsage:
		return []kinds.Ref{kinds.PoolKind.Ref(meta.Namespace, meta.Name)}
	case *kinds.Route:
		return poolsOfRoutes(node)
	case *kinds.Grant:
		return slices.DeleteFunc(PoolsIn(g, meta.Namespace), func(pool kinds.Ref) bool { return !node.Covers(pool) })
	}
	switch meta.Kind {
	case kinds.GatewayKind:
		return poolsOfRoutes(RoutesTo(g, meta.Ref)...)
	case kinds.NamespaceKind:
		return PoolsIn(g, meta.Name)
	case kinds.CRDKind:
		if slices.ContainsFunc(kinds.All(), func(kind *kinds.Kind) bool { return kind.CRD() == meta.Ref }) {
			return PoolsIn(g, "")
		}
	}
	return nil
}

// PoolsIn returns the pools of a namespace, or of all.
func PoolsIn(g Graph, namespace string) []kinds.Ref {
	pools, _ := List[*kinds.Pool](g, kinds.PoolKind, namespace)
	return refsOf(pools)
}

func poolsOfRoutes(routes ...*kinds.Route) []kinds.Ref {
	var pools []kinds.Ref
	for _, route := range routes {
		for _, path := range PathsOf(route) {
			pools = append(pools, path.Pool)
		}
	}
	return pools
}

func refsOf[N kinds.Node](nodes []N) []kinds.Ref {
	refs := make([]kinds.Ref, len(nodes))
	for i, node := range nodes {
		refs[i] = node.Meta().Ref
	}
	return refs
}
