package why

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// retirement deletes an idle pool, and then what only it needs. Each object
// goes after the one that names it, so that no step is refused or held.
func retirement(view *plugin.View, pool *kinds.Pool) []policy.Step {
	steps := []policy.Step{policy.DeleteStep(pool.Object)}
	if !view.SeesServers(pool.Namespace) {
		steps[0].Note = strings.TrimSpace(steps[0].Note + " Its picker and its model servers could not be read, and are left out.")
		return steps
	}
	servers, leaving := view.Survey().Servers(pool.Namespace, pool.Selector), kinds.Ref{}
	if picker := graph.Picker(view, pool); picker != nil {
		if u := graph.Users(view, picker.Object); len(u.Pools) == 1 && !isBackend(view, picker.Ref) {
			leaving, steps = picker.Ref, append(steps, policy.DeleteStep(picker.Object))
			servers = append(view.Survey().Servers(pool.Namespace, picker.Selector), servers...)
		}
	}
	for _, server := range servers {
		if step := policy.DeleteStep(server.Object); !shared(view, server, pool.Ref, leaving) && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	return steps
}

// shared reports whether another pool needs a server, or a route reaches it through a Service that stays.
func shared(view *plugin.View, server graph.Server, pool, leaving kinds.Ref) bool {
	parts := []*kinds.Workload{server.Workload}
	for _, workload := range view.Survey().Workloads(pool.Namespace) {
		if workload.Ref == server.Ref {
			parts = append(parts, workload.Pods...) // Another selector may pick other Pods of the same workload.
		}
	}
	services, _ := graph.List[*kinds.Service](view, kinds.ServiceKind, pool.Namespace)
	return slices.ContainsFunc(parts, func(part *kinds.Workload) bool {
		return slices.ContainsFunc(graph.PoolsBehind(view, part), func(other kinds.Ref) bool { return other != pool }) ||
			slices.ContainsFunc(services, func(s *kinds.Service) bool {
				return s.Ref != leaving && part.Matches(s.Selector) && isBackend(view, s.Ref)
			})
	})
}

// isBackend reports whether a route names a Service, or one that cannot be read might.
func isBackend(g graph.Graph, service kinds.Ref) bool {
	grants, err := graph.List[*kinds.Grant](g, kinds.GrantKind, service.Namespace)
	for _, source := range graph.RouteSources(service.Namespace, grants, []kinds.Ref{service}) {
		if unread := g.Need(source); !errors.Is(unread, graph.ErrSkipped) {
			err = cmp.Or(err, unread)
		}
	}
	return err != nil || len(graph.RoutesTo(g, service)) > 0
}
