package graph

import "github.com/poolwarden/poolwarden/internal/kinds"

// Misnamed finds a route's references that left out a pool's group and kind, and so name a
// Service that does not exist. Admission never sees such a route, which names no pool.
func Misnamed(g Graph, route *kinds.Route) []Problem {
	var problems []Problem
	for _, backend := range route.Backends {
		if backend.Kind != kinds.ServiceKind {
			continue
		}
		pool := kinds.PoolKind.Ref(backend.Namespace, backend.Name)
		if service, err := g.Get(backend.Ref); service == nil && err == nil && Get[*kinds.Pool](g, pool) != nil {
			problems = append(problems, *NearMiss(kinds.NearMiss{Pool: pool, Kind: backend.Kind.Name}))
		}
	}
	return problems
}
