package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// GatewayOf returns the Gateway that a route's parent is or extends. It is not known for a ListenerSet that is missing.
func GatewayOf(g Graph, parent kinds.Ref) (_ kinds.Ref, known bool) {
	if parent.Kind == kinds.GatewayKind {
		return parent, true
	}
	if set := Get[*kinds.Gateway](g, parent); set != nil {
		return set.Extends, true
	}
	return kinds.Ref{}, false
}

// parentLinks returns whether some parent takes the route, and whether one of those has accepted it. Either may not be known.
func parentLinks(g Graph, route *kinds.Route) (attached, accepted []Link) {
	if route.OtherParents {
		return nil, nil
	}
	if len(route.Parents) == 0 {
		// It may be one that another route delegates to.
		return []Link{{Name: GatewayLink, Problem: newProblem(v1alpha1.ReasonGatewayNotFound, route.Ref,
			fmt.Sprintf("%s names no Gateway.", route.Ref), "Add one to its parentRefs.").onlyAsChange()}}, nil
	}
	link := Link{Name: GatewayLink}
	var takers []kinds.Parent
	for _, parent := range slices.Backward(route.Parents) {
		problem, known := parentProblem(g, route, parent)
		switch {
		case !known:
			return nil, nil
		case problem == nil:
			takers, link = append(takers, parent), Link{Name: GatewayLink, HeldBy: parent.Gateway}
		case len(takers) == 0:
			link.Problem = problem
		}
	}
	return []Link{link}, acceptanceLink(route, takers)
}

func parentProblem(g Graph, route *kinds.Route, parent kinds.Parent) (_ *Problem, known bool) {
	var listeners *kinds.Gateway
	for ref := parent.Gateway; ref.Kind != nil; {
		node, err := g.Get(ref)
		gateway, _ := node.(*kinds.Gateway)
		if err != nil {
			return nil, false
		} else if gateway == nil || gateway.Terminating() {
			return newProblem(v1alpha1.ReasonGatewayNotFound, ref, fmt.Sprintf("%s, the parent of %s, does not exist.", ref, route.Ref), createOrCheck(ref)).absent(), true
		}
		listeners, ref = cmp.Or(listeners, gateway), gateway.Extends
	}
	if listeners.Allows(route, parent, Get[*kinds.Namespace](g, kinds.NamespaceKind.Ref("", route.Namespace))) {
		return nil, true
	}
	return newProblem(v1alpha1.ReasonRouteRejected, route.Ref, fmt.Sprintf("No listener of %s allows %s.", parent.Gateway, route.Ref),
		"Compare the route's namespace, hostnames and sectionName with: kubectl describe "+parent.Gateway.Arguments()), true
}

// acceptanceLink is broken only if every listener of every parent says no.
func acceptanceLink(route *kinds.Route, parents []kinds.Parent) []Link {
	var problem *Problem
	for _, parent := range parents {
		if len(parent.Answers) == 0 {
			return nil
		}
		for _, answer := range parent.Answers {
			if answer.Failure == "" {
				return []Link{{Name: AcceptanceLink, HeldBy: parent.Gateway}}
			}
			problem = newProblem(v1alpha1.ReasonRouteRejected, route.Ref, fmt.Sprintf("%s reports on %s: %s", parent.Gateway, route.Ref, answer.Failure),
				"See: kubectl describe "+route.Arguments())
		}
	}
	if problem == nil {
		return nil
	}
	return []Link{{Name: AcceptanceLink, Problem: problem}}
}

// RouteProblem returns what keeps a route's requests from reaching any backend, or nil.
func RouteProblem(g Graph, route *kinds.Route) *Problem {
	attached, accepted := parentLinks(g, route)
	for _, link := range append(attached, accepted...) {
		if link.Problem != nil && !link.Problem.OnlyAsChange {
			return link.Problem
		}
	}
	return nil
}
