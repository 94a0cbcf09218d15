// Package plan says what a change to manifests does to each route, before it is made.
package plan

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
)

// Options name the two sides of a change. Either may have no paths.
type Options struct {
	// Next is applied, and what only Base has is pruned.
	Next, Base plugin.Manifests
}

// change is what applying one input and pruning another comes to.
type change struct {
	next, base plugin.Input
	// pruned are in the order of the base, but with routes first.
	pruned []plugin.Entry
	notes  []string
}

// Run judges a change against the cluster or, with no cluster, against its base.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, options Options, settings plugin.Settings) error {
	c, err := read(terminal.In, options)
	if err != nil {
		return err
	}
	var r *report
	if cluster == nil {
		before := graph.Over(&graph.Memory{}).Apply(nodesOf(c.base.Entries)...)
		operator := plugin.Operator{Namespace: cmp.Or(settings.OperatorNamespace, names.DefaultNamespace)}
		r = c.judge(&plugin.View{Graph: before, Settings: settings, Operator: operator}, true)
	} else {
		gaps, err := cluster.Inspect(ctx, func(view *plugin.View) error {
			r = c.judge(view, false)
			return options.Base.CheckNamespace(view, c.base.Entries)
		})
		if err != nil {
			return err
		}
		r.addGaps(gaps, c.pruned)
	}
	if err := terminal.Print(r); err != nil || len(r.Introduced) > 0 {
		return cmp.Or(err, plugin.ErrFindings)
	}
	return r.Unreadable.Err()
}

func read(stdin io.Reader, options Options) (c change, err error) {
	if len(options.Base.Paths) > 0 {
		if c.base, err = options.Base.Read(stdin, kinds.All()); err != nil {
			return c, err
		}
	}
	if options.Next.Earlier = c.base; len(options.Next.Paths) > 0 {
		if c.next, err = options.Next.Read(stdin, kinds.All()); err != nil {
			return c, err
		}
	}
	c.notes = slices.Concat(c.base.Notes, c.next.Notes)
	listed := sets.New[kinds.Ref]()
	for _, entry := range c.next.Entries {
		listed.Insert(entry.Ref)
	}
	var routes, others []plugin.Entry
	for _, entry := range c.base.Entries {
		switch {
		case listed.Has(entry.Ref):
		case entry.Kept:
			c.notes = append(c.notes, fmt.Sprintf("%s is taken to stay, because of %s: keep.", entry.Ref, plugin.HelmResourcePolicy))
		case entry.Kind.Referrer != nil:
			routes = append(routes, entry)
		default:
			others = append(others, entry)
		}
		listed.Insert(entry.Ref)
	}
	c.pruned = slices.Concat(routes, others)
	return c, nil
}

func nodesOf(entries []plugin.Entry) []kinds.Node {
	nodes := make([]kinds.Node, len(entries))
	for i, entry := range entries {
		nodes[i] = entry.Node
	}
	return nodes
}

func (c change) judge(before *plugin.View, offline bool) *report {
	after := graph.Over(before).Apply(nodesOf(c.next.Entries)...)
	for _, entry := range c.pruned {
		after.Remove(entry.Ref)
	}
	r := &report{Applied: len(c.next.Entries), Pruned: len(c.pruned), Notes: slices.Clone(c.notes), Introduced: []*finding{}, offline: offline}
	effects := graph.Impact(after)
	r.addLoneProblems(c.loneProblems(before, c.base), c.loneProblems(after, c.next), before)
	r.addEffects(effects, after)
	r.addRemovals(c, before, effects.Removed)
	r.Refused = c.refusals(before, after, r)
	return r
}

// lone is a problem of one object that lies on no path, such as a reference that misses the pool that it was meant for.
type lone struct {
	graph.Problem

	subject kinds.Ref
}

// loneProblems looks at the objects of the next manifests as they are in a graph.
func (c change) loneProblems(g graph.Graph, in plugin.Input) (found []lone) {
	for _, rejection := range in.Rejections {
		found = append(found, lone{rejection.Problem, rejection.Object})
	}
	namespaces := sets.New[string]()
	for _, entry := range slices.Concat(c.next.Entries, c.pruned) {
		if entry.Kind.Referrer == nil {
			if _, attaches := entry.Node.(*kinds.Attachment); attaches || entry.Kind == kinds.PoolKind {
				namespaces.Insert(entry.Namespace)
			}
		} else if route := graph.Get[*kinds.Route](g, entry.Ref); route != nil {
			for _, problem := range graph.Misspellings(g, route) {
				found = append(found, lone{problem, route.Ref})
			}
		}
	}
	for _, namespace := range sets.List(namespaces) {
		for _, problem := range graph.DanglingAttachments(g, namespace) {
			found = append(found, lone{problem, problem.Object})
		}
	}
	return found
}
