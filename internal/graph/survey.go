package graph

import (
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Survey answers many questions about a graph that does not change meanwhile, and goes through each namespace only once.
type Survey struct{ walker walker }

// NewSurvey returns a Survey of a graph.
func NewSurvey(g Graph) Survey { return Survey{newWalker(g)} }

// Problems is the function of that name.
func (s Survey) Problems(node kinds.Node) []Problem { return s.walker.problems(node) }

// Servers returns what a selector picks in a namespace, sorted.
func (s Survey) Servers(namespace string, selector kinds.Labels) []Server {
	return s.walker.workloadsIn(namespace).selected(selector)
}

// Workloads returns all that runs in a namespace, in no order. Each has all of its Pods.
func (s Survey) Workloads(namespace string) []Server {
	w := s.walker.workloadsIn(namespace)
	servers := make([]Server, len(w.all))
	for i, workload := range w.all {
		servers[i] = Server{workload, w.pods[workload.Ref]}
	}
	return servers
}

// WithRouteProblems adds to a pool's own problems those of its routes, and reports whether the
// pool serves all the same. If it does not, the cause is first. Routes are the cause only when none of them works.
func WithRouteProblems(g Graph, own []Problem, routes []User) (problems []Problem, serves bool) {
	var failing []Problem
	for _, route := range routes {
		if problem := RouteProblem(g, route.Route); problem != nil {
			failing = append(failing, *problem)
		}
	}
	switch {
	case slices.ContainsFunc(own, func(p Problem) bool { return !p.Suspicion }):
		return slices.Concat(own, failing), false
	case len(failing) > 0 && len(failing) == len(routes):
		return slices.Concat(failing[:1], own, failing[1:]), false
	default:
		return slices.Concat(own, failing), true
	}
}
