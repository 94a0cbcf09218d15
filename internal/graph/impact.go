package graph

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Effect is a problem on one path.
type Effect struct {
	Path
	Problem

	Link LinkName
	// Held is set if the link was seen to hold before the change.
	Held bool
	// HeldBy and Ready are those of the link before the change.
	HeldBy kinds.Ref
	Ready  int32
}

// Effects are what a change does to the paths that it touches.
type Effects struct {
	// Introduced and Standing are problems after the change, and Mended ones that it ends.
	Introduced, Standing, Mended []Effect
	// Removed are the paths whose route, or whose pool if they have no route, the change takes away.
	Removed []Path
	// Holders keep the links whole that still hold afterwards. They may repeat.
	Holders []kinds.Ref
}

// Impact compares each path that a change touches with the same path in the graph below the change.
func Impact(after *Overlay) Effects {
	var effects Effects
	before := after.Graph
	was, is := newWalker(before), newWalker(after)
	for _, path := range touchedPaths(after) {
		old, existed := path.in(before)
		current, exists := path.in(after)
		if !exists {
			if existed && (path.Route == nil || (after.Removes(path.Route.Ref) && old.permitted(before))) {
				effects.Removed = append(effects.Removed, old)
			}
			continue
		}
		if !existed {
			old, existed = predecessor(before, current)
		}
		var oldLinks []Link
		// To give weight to a backend brings its problems to the route.
		if existed && (old.Needed() || !current.Needed()) {
			oldLinks = was.links(old)
		}
		effects.compare(current, oldLinks, is.links(current))
	}
	return effects
}

func (e *Effects) compare(path Path, before, after []Link) {
	for _, link := range after {
		var old Link
		if at := slices.IndexFunc(before, link.same); at >= 0 {
			old = before[at]
		} else if at := slices.IndexFunc(before, func(l Link) bool { return l.Name == link.Name && !slices.ContainsFunc(after, l.same) }); at >= 0 {
			old = before[at] // The picker now names another ConfigMap or ServiceAccount in this one's place.
		}
		held := old.Name != "" && old.Problem == nil
		switch {
		case link.Problem == nil:
			if old.Problem != nil && !old.Problem.OnlyAsChange {
				e.Mended = append(e.Mended, Effect{Path: path, Problem: *old.Problem, Link: link.Name})
			}
			if link.HeldBy.Kind != nil && link.Key == "" {
				e.Holders = append(e.Holders, link.HeldBy)
			}
		case link.Problem.OnlyAsChange && !held:
		case gravity(link.Problem) > gravity(old.Problem):
			e.Introduced = append(e.Introduced, Effect{path, *link.Problem, link.Name, held, old.HeldBy, old.Ready})
		default:
			e.Standing = append(e.Standing, Effect{Path: path, Problem: *link.Problem, Link: link.Name})
		}
	}
}

// gravity orders the problems of one link, so that a step of a repair does not count as a new problem.
func gravity(problem *Problem) int {
	switch {
	case problem == nil:
		return 0
	case problem.Absent:
		return 3
	case problem.Reason == v1alpha1.ReasonScaledToZero:
		return 2
	default:
		return 1
	}
}

// in returns the path as it is in a graph, if it is there.
func (p Path) in(g Graph) (Path, bool) {
	if p.Route == nil {
		return p, Get[*kinds.Pool](g, p.Pool) != nil
	}
	if p.Route = Get[*kinds.Route](g, p.Route.Ref); p.Route == nil || p.Route.Terminating() {
		return p, false
	}
	_, named := p.Route.Backend(p.Pool)
	return p, named
}

func (p Path) permitted(g Graph) bool {
	link, known := grantLink(g, p.Route, p.Pool)
	return known && link.Problem == nil
}

// predecessor returns the path that a new one replaces, as when a pool is renamed and its route retargeted.
func predecessor(before Graph, path Path) (Path, bool) {
	if path.Route == nil {
		return Path{}, false
	}
	if old := Get[*kinds.Route](before, path.Route.Ref); old != nil {
		for _, backend := range old.Backends {
			if _, stays := path.Route.Backend(backend.Ref); !stays && backend.Kind != kinds.ServiceKind {
				return Path{old, backend.Ref}, true
			}
		}
	}
	return Path{}, false
}

const maxSearches = 16

// touchedPaths returns the paths that a changed object lies on, before or after the change, sorted and each once.
func touchedPaths(after *Overlay) []Path {
	var paths []Path
	for _, g := range []Graph{after.Graph, after} {
		pools, searches := sets.New[kinds.Ref](), map[string]int{}
		for ref := range after.changed {
			switch node, _ := g.Get(ref); node := node.(type) {
			case nil:
			case *kinds.Route:
				paths = append(paths, PathsOf(node)...) // The pools' other routes are not touched.
			case *kinds.Gateway, *kinds.Pool, *kinds.Service:
				pools.Insert(PoolsBehind(g, node)...)
			default:
				// Each of these searches its namespace. Past a few, it is cheaper to judge every pool there.
				if searches[ref.Namespace]++; searches[ref.Namespace] <= maxSearches || ref.Kind.ClusterScoped {
					pools.Insert(PoolsBehind(g, node)...)
				} else if searches[ref.Namespace] == maxSearches+1 {
					pools.Insert(PoolsIn(g, ref.Namespace)...)
				}
			}
		}
		for pool := range pools {
			paths = append(paths, Path{Pool: pool})
			grants, _ := List[*kinds.Grant](g, kinds.GrantKind, pool.Namespace)
			for _, source := range RouteSources(pool.Namespace, grants, []kinds.Ref{pool}) {
				_ = g.Need(source) // The routes that cannot be read are left out.
			}
			for _, route := range RoutesTo(g, pool) {
				paths = append(paths, Path{route, pool})
			}
		}
	}
	slices.SortFunc(paths, comparePaths)
	return slices.CompactFunc(paths, func(a, b Path) bool { return comparePaths(a, b) == 0 })
}

// Subject names the route, or the pool if the path has no route.
func (p Path) Subject() kinds.Ref {
	if p.Route == nil {
		return p.Pool
	}
	return p.Route.Ref
}

func comparePaths(a, b Path) int {
	return cmp.Or(kinds.Compare(a.Subject(), b.Subject()), kinds.Compare(a.Pool, b.Pool))
}
