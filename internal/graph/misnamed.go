package graph

import (
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Misspellings finds the references of a route that were meant for a pool: for one of these, if any are given.
func Misspellings(g Graph, route *kinds.Route, pools ...kinds.Ref) []Problem {
	var problems []Problem
	for _, miss := range route.NearMisses {
		if len(pools) == 0 || slices.Contains(pools, miss.Pool) {
			problems = append(problems, *NearMiss(miss))
		}
	}
	return append(problems, Misnamed(g, route, pools...)...)
}

// Misnamed finds those that left out the pool's group and kind, and so name a Service
// that does not exist. Admission never sees such a route, which names no pool.
func Misnamed(g Graph, route *kinds.Route, pools ...kinds.Ref) []Problem {
	var problems []Problem
	for _, backend := range route.Backends {
		pool := kinds.PoolKind.Ref(backend.Namespace, backend.Name)
		if backend.Kind != kinds.ServiceKind || (len(pools) > 0 && !slices.Contains(pools, pool)) {
			continue
		}
		if service, err := g.Get(backend.Ref); service == nil && err == nil && Get[*kinds.Pool](g, pool) != nil {
			problems = append(problems, *NearMiss(kinds.NearMiss{Pool: pool, Kind: backend.Kind.Name}))
		}
	}
	return problems
}
