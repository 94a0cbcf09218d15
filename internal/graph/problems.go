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
	// OnlyAsChange is set if a working path can look like this, so that it counts only when a change brings it about.
	OnlyAsChange bool `json:"-"`
}

// newProblem cleans both lines, because the name in a reference can be any text.
func newProblem(reason string, object kinds.Ref, message, fix string) *Problem {
	return &Problem{Reason: reason, Object: object, Message: text.OneLine(message), Fix: text.OneLine(fix)}
}

func (p *Problem) absent() *Problem {
	p.Absent = true
	return p
}

func (p *Problem) onlyAsChange() *Problem {
	p.OnlyAsChange = true
	return p
}

// LinkName says which part of a path a Link is, in words that can follow "without".
type LinkName string

// The links of a path.
const (
	GatewayLink       LinkName = "a Gateway"
	AcceptanceLink    LinkName = "a Gateway that accepts it"
	GrantLink         LinkName = "a ReferenceGrant"
	PoolLink          LinkName = "its pool"
	HeldPoolLink      LinkName = "a picker that goes on after its delete"
	PickerServiceLink LinkName = "its picker Service"
	HeldServiceLink   LinkName = "a picker Service that stays"
	PickerFlagsLink   LinkName = "a picker that serves it"
	AccountLink       LinkName = "its picker's ServiceAccount"
	ConfigMapLink     LinkName = "a ConfigMap that its picker needs"
	AccessLink        LinkName = "its picker's right to read it and its Pods"
	PickerLink        LinkName = "a ready picker"
	PickerPortLink    LinkName = "a declared port on its picker"
	ModelServerLink   LinkName = "a ready model server"
	ActivePortLink    LinkName = "an active port"
	ModelPortLink     LinkName = "a declared port on its model servers"
)

// Link is one part of a path, judged alone. A part about which nothing can be known has no Link.
type Link struct {
	Name LinkName
	// Key tells apart links of one name, such as those to two ConfigMaps.
	Key string
	// Problem is nil if the link holds.
	Problem *Problem
	// HeldBy is the object on which the verdict rests, where any one of several would do.
	HeldBy kinds.Ref
	// Ready counts the Pods that make it hold.
	Ready int32
}

func (l Link) same(other Link) bool { return l.Name == other.Name && l.Key == other.Key }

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
func Problems(g Graph, node kinds.Node) []Problem { return newWalker(g).problems(node) }

func (w walker) problems(node kinds.Node) []Problem {
	paths := []Path{{Pool: node.Meta().Ref}}
	if route, isRoute := node.(*kinds.Route); isRoute {
		paths = slices.DeleteFunc(PathsOf(route), func(path Path) bool { return !path.Needed() })
	}
	var problems []Problem
	for _, path := range paths {
		for _, link := range w.links(path) {
			if link.Problem != nil && !link.Problem.OnlyAsChange && !slices.Contains(problems, *link.Problem) {
				problems = append(problems, *link.Problem)
			}
		}
	}
	// A suspicion is never the root cause of a problem that is certain.
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(problems), func(p Problem) bool { return p.Suspicion }),
		slices.DeleteFunc(problems, func(p Problem) bool { return !p.Suspicion }))
}
