package policy

import (
	"slices"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Lowered reports whether an update weakens the mode in force for an object that is in use, or on a path that is.
func (p Policy) Lowered(g graph.Graph, before kinds.Node, after kinds.Object) (from, to v1alpha1.Mode, lowered bool) {
	object := *before.Meta()
	for _, pool := range graph.PoolsBehind(g, before) {
		from, to = p.guardMode(g, object, pool), p.guardMode(g, after, pool)
		if slices.Index(modes, to) >= slices.Index(modes, from) {
			continue
		}
		// A picker Service may have users that its pools do not.
		used := object
		if !object.Kind.Finalized {
			used = graph.Meta(g, pool)
		}
		if used.Kind != nil && graph.Users(g, used).InUse() {
			return from, to, true
		}
	}
	return "", "", false
}
