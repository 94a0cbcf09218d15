// Package why explains whether a path serves, who uses an object on it, and what a delete of that object would do.
package why

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

type report struct {
	plugin.Summary
	plugin.Serving

	// NotChecked is what could hide a problem.
	NotChecked plugin.Gaps  `json:"notChecked,omitempty"`
	Gateways   []attachment `json:"gateways,omitempty"`
	Backends   []backend    `json:"backends,omitempty"`
	NotCounted []bystander  `json:"notCounted,omitempty"`
	// NotSearched is where more routes that do not count could be.
	NotSearched plugin.Gaps `json:"notSearched,omitempty"`
	// Pools are those on whose paths the object lies.
	Pools []poolDetail `json:"pools,omitempty"`
	// PickerEndpoints are those of the Service itself, or of the pool's picker.
	PickerEndpoints *endpoints      `json:"pickerEndpoints,omitempty"`
	Delete          plugin.Deletion `json:"delete"`
	Commands        commands        `json:"commands"`

	// picker is the Service whose endpoints are shown, if it exists.
	picker *kinds.Service
}

// Kinds returns the kinds that can be explained.
func Kinds() []*kinds.Kind {
	return slices.Concat(kinds.Pools(), []*kinds.Kind{kinds.ServiceKind}, kinds.Referrers(), kinds.Workloads(), []*kinds.Kind{kinds.GatewayKind})
}

// Run explains one object.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, ref kinds.Ref) error {
	var r *report
	gaps, err := cluster.Inspect(ctx, func(view *plugin.View) error {
		r = &report{}
		return r.explain(view, ref)
	})
	if err != nil {
		return err
	}
	r.NotChecked = slices.DeleteFunc(gaps, func(gap plugin.Gap) bool {
		return gap.Kind.Referrer != nil || slices.Contains([]*kinds.Kind{kinds.NamespaceKind, kinds.CRDKind, kinds.PoolUsageKind}, gap.Kind)
	})
	if r.picker != nil {
		if r.PickerEndpoints, err = serviceEndpoints(ctx, cluster, r.picker.Ref); err != nil {
			return err
		}
	}
	return cmp.Or(terminal.Print(r), r.Unreadable.Err())
}

func (r *report) explain(view *plugin.View, ref kinds.Ref) error {
	view.FallBack(ref.Namespace)
	target, err := view.Get(ref)
	switch target := target.(type) {
	case nil:
		return cmp.Or(err, r.notFound(view, ref))
	case *kinds.Route:
		r.explainRoutes(view, target, target)
	case *kinds.Gateway:
		r.explainGateway(view, target)
	case *kinds.Workload:
		r.explainWorkload(view, target)
	default:
		r.explainProtected(view, *target.Meta())
	}
	return nil
}

func (r *report) notFound(g graph.Graph, ref kinds.Ref) error {
	r.everyRoute(g)
	u := graph.Users(g, kinds.Object{Ref: ref})
	if naming := append(text.Describe(graph.RoutesTo(g, ref)), text.Describe(u.Pools)...); len(naming) > 0 {
		return fmt.Errorf("%s does not exist, and is still named by %s", ref, text.Join(naming))
	}
	return fmt.Errorf("%s does not exist", ref)
}

// explainProtected explains a pool or a Service.
func (r *report) explainProtected(view *plugin.View, target kinds.Object) {
	u := view.Users(target)
	r.Summary, r.Delete = view.Summarize(u), view.Predict(u.Usage)
	r.Commands = commandsFor(view, u, r.Summary)
	r.addBystanders(view, u.Usage)
	r.addRoutes(view, u.Routes, func(backend kinds.Ref) bool { return slices.Contains(u.Entrances(), backend) })
	for _, pool := range plugin.PoolsOfUsage(view, u.Usage) {
		r.picker = graph.Picker(view, pool)
		r.addPool(view, pool)
	}
}

func (r *report) addPool(view *plugin.View, pool *kinds.Pool) plugin.Usage {
	u := view.Users(pool.Object)
	r.Pools = append(r.Pools, detailOf(view, pool.Ref))
	r.Add(view.PoolServing(pool, u.Routes))
	r.Add(plugin.Serving{Status: r.Status, Problems: graph.DanglingAttachments(view, pool.Namespace)})
	return u
}

func (r *report) explainWorkload(view *plugin.View, workload *kinds.Workload) {
	u := plugin.Usage{Usage: graph.Usage{Target: workload.Object}}
	pools, err := plugin.EveryPool(view, workload.Namespace)
	if err != nil { // No PoolUsage has its pool's selector.
		u.Gaps = []graph.Gap{{Source: graph.Source{Kind: kinds.PoolKind, Namespace: workload.Namespace}, Err: err}}
	}
	for _, pool := range pools {
		if worksFor(view, workload, pool) {
			own := r.addPool(view, pool)
			u.Routes, u.Gaps = append(u.Routes, own.Routes...), append(u.Gaps, own.Gaps...)
			u.Pinned, u.Exported = append(u.Pinned, own.Pinned...), append(u.Exported, own.Exported...)
			u.Recorded.Add(own.Recorded...)
		}
	}
	u.Routes = plugin.EachOnce(u.Routes)
	r.addRoutes(view, u.Routes, r.hasPool)
	r.summarizeGuarded(view, workload, u)
}

// worksFor reports whether a workload, or the one that it belongs to, is a pool's model server or its picker.
func worksFor(view *plugin.View, workload *kinds.Workload, pool *kinds.Pool) bool {
	servers := view.Survey().Servers(pool.Namespace, pool.Selector)
	if picker := graph.Picker(view, pool); picker != nil {
		servers = append(servers, view.Survey().Servers(pool.Namespace, picker.Selector)...)
	}
	return slices.ContainsFunc(servers, func(server graph.Server) bool { return server.Ref == workload.Ref || server.Ref == workload.Parent })
}

func (r *report) hasPool(ref kinds.Ref) bool {
	return slices.ContainsFunc(r.Pools, func(pool poolDetail) bool { return pool.Ref == ref })
}

func (r *report) explainGateway(view *plugin.View, gateway *kinds.Gateway) {
	graph.PoolsBehind(view, gateway) // This reads every route that may attach, as far as the caller may.
	parents := []kinds.Ref{gateway.Ref}
	for _, extension := range view.Linked(kinds.ListenerSetKind, gateway.Ref) {
		parents = append(parents, extension.Meta().Ref)
	}
	r.everyRoute(view)
	r.explainRoutes(view, gateway, graph.RoutesTo(view, parents...)...)
}

// explainRoutes explains a route, or a Gateway by its routes.
func (r *report) explainRoutes(view *plugin.View, target kinds.Node, routes ...*kinds.Route) {
	u := plugin.Usage{Usage: graph.Usage{Target: *target.Meta()}}
	for _, route := range routes {
		u.Routes = append(u.Routes, graph.User{Route: route, Via: u.Target.Ref})
		for _, path := range graph.PathsOf(route) {
			if !r.hasPool(path.Pool) {
				view.FallBack(path.Pool.Namespace)
				r.Pools = append(r.Pools, detailOf(view, path.Pool))
			}
		}
		r.Add(view.RouteServing(route))
	}
	for _, gap := range r.NotSearched {
		if gap.Decisive() {
			u.Gaps = append(u.Gaps, graph.Gap{Source: graph.Source{Kind: gap.Kind}, Err: errors.New(gap.Reason)})
		}
	}
	r.NotSearched = nil
	r.addRoutes(view, u.Routes, func(kinds.Ref) bool { return true })
	r.summarizeGuarded(view, target, u)
}

// summarizeGuarded is for an object that gets no finalizer, and that admission alone guards.
func (r *report) summarizeGuarded(view *plugin.View, target kinds.Node, u plugin.Usage) {
	r.Summary = plugin.SummaryOfUsers(u)
	if r.Delete = view.PredictChange(policy.Delete, target, nil); len(u.Gaps)+len(u.Recorded) > 0 && r.Delete.Outcome != policy.Refuse {
		r.Delete = plugin.UnknownDeletion
	}
}
