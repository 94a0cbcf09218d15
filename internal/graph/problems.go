package graph

import (
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Problem is one reason why a request would fail.
type Problem struct {
	Reason string `json:"reason"`
	// Object is the one at fault, or the one that is missing.
	Object kinds.Ref `json:"object"`
	// Message and Fix are one line each.
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Suspicion is set if requests may well succeed all the same.
	Suspicion bool `json:"suspicion,omitempty"`
	// Absent is set if the problem is that something was not found, which may only be yet to come.
	Absent bool `json:"-"`
	// Closed is set if a new reference names an object that is being deleted.
	Closed bool `json:"-"`
}

// newProblem cleans both lines, because the name in a reference can be any text.
func newProblem(reason string, object kinds.Ref, message, fix string) *Problem {
	return &Problem{Reason: reason, Object: object, Message: text.OneLine(message), Fix: text.OneLine(fix)}
}

func (p *Problem) absent() *Problem {
	p.Absent = true
	return p
}

// LinkName says which part of a path a Link is.
type LinkName string

// The links of a path.
const (
	GrantLink         LinkName = "grant"
	PoolLink          LinkName = "pool"
	PickerServiceLink LinkName = "picker Service"
)

// Link is one part of a path, judged alone. A part about which nothing can be known has no Link.
type Link struct {
	Name LinkName
	// Problem is nil if the link holds.
	Problem *Problem
	// HeldBy is the object that makes it hold, where any one of several would do.
	HeldBy kinds.Ref
}

// Path is all that a route needs to answer through one pool. Without a route, it is what the pool itself needs.
type Path struct {
	Route *kinds.Route
	Pool  kinds.Ref
}

// Needed reports whether the route's requests fail without the pool.
func (p Path) Needed() bool {
	if p.Route == nil {
		return false
	}
	backend, _ := p.Route.Backend(p.Pool)
	return backend.Needed
}

// PathsOf returns a route's path through each pool that it names.
func PathsOf(route *kinds.Route) []Path {
	var paths []Path
	for _, backend := range route.Backends {
		if backend.Kind != kinds.ServiceKind {
			paths = append(paths, Path{route, backend.Ref})
		}
	}
	return paths
}

// Problems returns why a request to a route or a pool would fail, the root cause first.
func Problems(g Graph, node kinds.Node) []Problem {
	paths := []Path{{Pool: node.Meta().Ref}}
	if route, isRoute := node.(*kinds.Route); isRoute {
		paths = slices.DeleteFunc(PathsOf(route), func(path Path) bool { return !path.Needed() })
	}
	var problems []Problem
	walker := newWalker(g)
	for _, path := range paths {
		for _, link := range walker.links(path) {
			if link.Problem != nil && !slices.Contains(problems, *link.Problem) {
				problems = append(problems, *link.Problem)
			}
		}
	}
	return problems
}

// walker judges paths. Many routes share a pool, so it judges each pool once.
type walker struct {
	graph Graph
	pools map[kinds.Ref][]Link
}

func newWalker(g Graph) walker { return walker{g, map[kinds.Ref][]Link{}} }

// links returns the links of a path, causes before their effects.
func (w walker) links(path Path) []Link {
	var links []Link
	if path.Route != nil {
		permission, known := grantLink(w.graph, path.Route, path.Pool)
		if !known {
			return nil
		}
		// A route that no grant permits learns nothing about the pool.
		if links = append(links, permission); permission.Problem != nil {
			return links
		}
	}
	if _, judged := w.pools[path.Pool]; !judged {
		w.pools[path.Pool] = poolLinks(w.graph, path.Pool)
	}
	return append(links, w.pools[path.Pool]...)
}

func poolLinks(g Graph, ref kinds.Ref) []Link {
	node, err := g.Get(ref)
	switch pool, _ := node.(*kinds.Pool); {
	case err != nil:
		return nil
	case pool == nil:
		return []Link{{Name: PoolLink, Problem: poolNotFound(ref)}}
	default:
		return []Link{{Name: PoolLink}, {Name: PickerServiceLink, Problem: UnresolvedPicker(g, pool)}}
	}
}
