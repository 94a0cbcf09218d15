package graph

import "github.com/poolwarden/poolwarden/internal/kinds"

// MissingPools returns the pools that a route's requests need, and that are known not to exist.
// Such a pool has no PoolUsage that could tell of it.
func MissingPools(g Graph, route *kinds.Route) (missing []kinds.Ref) {
	for _, path := range PathsOf(route) {
		if pool, err := g.Get(path.Pool); pool == nil && err == nil && path.Needed() && !route.Terminating() {
			missing = append(missing, path.Pool)
		}
	}
	return missing
}
