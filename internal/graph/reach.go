package graph

import (
	"iter"
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// PoolsBehind returns the pools on whose paths a node may lie. Some of them may not exist, and some may repeat.
func PoolsBehind(g Graph, node kinds.Node) []kinds.Ref {
	meta := node.Meta()
	switch node := node.(type) {
	case *kinds.Pool:
		return []kinds.Ref{meta.Ref}
	case *kinds.Service:
		return refsOf(WithoutUsers(g, *meta).Pools) // The pools that cannot be read are left out.
	case *kinds.EndpointSlice:
		return refsOf(PoolsOf(g, node.Service))
	case *kinds.PoolUsage:
		return []kinds.Ref{kinds.PoolKind.Ref(meta.Namespace, meta.Name)}
	case *kinds.Route:
		return poolsOfRoutes(node)
	case *kinds.Grant:
		return poolsWhere(g, meta.Namespace, func(pool *kinds.Pool) bool { return node.Covers(pool.Ref) })
	case *kinds.Gateway:
		return poolsBehindGateway(g, meta.Ref)
	case *kinds.Workload:
		return poolsBehindWorkload(g, node)
	case *kinds.Binding:
		return poolsWithPicker(g, meta.Namespace, func(w *kinds.Workload) bool { return node.Binds(w.Namespace, w.Account) })
	case *kinds.Role:
		return poolsWhere(g, meta.Namespace, func(*kinds.Pool) bool { return len(node.Rules) > 0 })
	case *kinds.Namespace:
		return poolsBehindNamespace(g, meta.Name)
	}
	switch meta.Kind {
	case kinds.ServiceAccountKind:
		return poolsWithPicker(g, meta.Namespace, func(w *kinds.Workload) bool { return w.Account == meta.Name })
	case kinds.ConfigMapKind:
		return poolsWithPicker(g, meta.Namespace, func(w *kinds.Workload) bool { return slices.Contains(w.ConfigMaps, meta.Name) })
	case kinds.CRDKind:
		if slices.ContainsFunc(kinds.All(), func(kind *kinds.Kind) bool { return kind.CRD() == meta.Ref }) {
			return PoolsIn(g, "")
		}
		return nil
	}
	// Any other object lies on the paths of the pools that it owns.
	return poolsWhere(g, meta.Namespace, func(pool *kinds.Pool) bool { return pool.SoleOwner != "" && pool.SoleOwner == meta.UID })
}

// PoolsIn returns the pools of a namespace, or of all, in no order.
func PoolsIn(g Graph, namespace string) []kinds.Ref {
	return poolsWhere(g, namespace, func(*kinds.Pool) bool { return true })
}

func poolsWhere(g Graph, namespace string, test func(*kinds.Pool) bool) (pools []kinds.Ref) {
	for pool := range each[*kinds.Pool](g, namespace, kinds.Pools()...) {
		if test(pool) {
			pools = append(pools, pool.Ref)
		}
	}
	return pools
}

// each yields the nodes of some kinds in a namespace that can be read, without the cost of sorting them.
func each[N kinds.Node](g Graph, namespace string, of ...*kinds.Kind) iter.Seq[N] {
	return func(yield func(N) bool) {
		for _, kind := range of {
			_ = g.Need(Source{kind, namespace})
			for _, node := range g.List(Source{kind, namespace}) {
				if !yield(node.(N)) {
					return
				}
			}
		}
	}
}

func poolsBehindWorkload(g Graph, workload *kinds.Workload) []kinds.Ref {
	// A workload that belongs to another comes and goes at that one's will.
	if workload.Kind != kinds.PodKind && workload.Parent.Kind != nil {
		return nil
	}
	return poolsWhere(g, workload.Namespace, func(pool *kinds.Pool) bool { return workload.Matches(pool.Selector) || isPicker(g, workload, pool) })
}

func isPicker(g Graph, workload *kinds.Workload, pool *kinds.Pool) bool {
	service := Picker(g, pool)
	return service != nil && workload.Matches(service.Selector)
}

func poolsWithPicker(g Graph, namespace string, test func(*kinds.Workload) bool) (pools []kinds.Ref) {
	passing := map[string][]*kinds.Workload{}
	for workload := range each[*kinds.Workload](g, namespace, kinds.Workloads()...) {
		if test(workload) {
			passing[workload.Namespace] = append(passing[workload.Namespace], workload)
		}
	}
	return poolsWhere(g, namespace, func(pool *kinds.Pool) bool {
		if len(passing[pool.Namespace]) == 0 {
			return false
		}
		service := Picker(g, pool)
		return service != nil && slices.ContainsFunc(passing[pool.Namespace], func(w *kinds.Workload) bool { return w.Matches(service.Selector) })
	})
}

func poolsBehindGateway(g Graph, gateway kinds.Ref) []kinds.Ref {
	for _, kind := range append(kinds.Referrers(), kinds.ListenerSetKind) {
		// Routes may attach from anywhere, and one who cannot see that far may still see next door.
		if g.Need(Source{Kind: kind}) != nil {
			_ = g.Need(Source{kind, gateway.Namespace})
		}
	}
	extensions := Linked[kinds.Node](g, []*kinds.Kind{kinds.ListenerSetKind}, gateway)
	return poolsOfRoutes(RoutesTo(g, append(refsOf(extensions), gateway)...)...)
}

func poolsBehindNamespace(g Graph, namespace string) []kinds.Ref {
	pools := PoolsIn(g, namespace)
	for node := range each[kinds.Node](g, namespace, append(kinds.Referrers(), kinds.GatewayKind, kinds.ListenerSetKind)...) {
		pools = append(pools, PoolsBehind(g, node)...)
	}
	return pools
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
