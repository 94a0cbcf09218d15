// Package check validates the references in manifests, and says what deleting their objects would break.
package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

// inScope reports whether a kind makes or resolves a reference, or takes along objects that do.
func inScope(kind *kinds.Kind) bool {
	return kind.Referrer != nil || kind.Finalized || kind == kinds.OldPoolKind || kind == kinds.GrantKind || kind == kinds.NamespaceKind || kind == kinds.CRDKind
}

// Run validates the references in manifests as if they had been applied to
// the cluster. With no cluster, it holds them against each other alone.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, manifests plugin.Manifests) error {
	in, err := manifests.Read(terminal.In, kinds.Where(inScope))
	if err != nil {
		return err
	}
	r := &report{Objects: in.Total, Checked: len(in.Entries), Notes: in.Notes}
	if err := r.noteUnknownFields(in.Entries); err != nil {
		return err
	}
	if cluster == nil {
		r.Findings = findings(&graph.Memory{}, in, true)
		return r.finish(terminal)
	}
	if r.Unreadable, err = cluster.Ask(ctx, func(view *plugin.View) error {
		r.Findings = findings(view, in, false)
		return nil
	}); err != nil {
		return err
	}
	return r.finish(terminal)
}

// noteUnknownFields makes no findings, because the cluster's CRD may be newer than our types.
func (r *report) noteUnknownFields(entries []plugin.Entry) error {
	for _, entry := range entries {
		whole, err := plugin.Scheme().New(entry.Kind.GroupKind().WithVersion(entry.Kind.Versions[0]))
		if err != nil {
			continue // Only a few fields of another project's kind are known.
		}
		unknown, err := entry.Source.Decode(whole)
		if err != nil {
			return err
		}
		if unknown = slices.DeleteFunc(unknown, func(field string) bool { return plugin.IsOldField(entry.Node, field) }); len(unknown) > 0 {
			r.notef("%s: %s has %s that this version does not know: %s.", entry.Source.Position, entry.Ref, text.Count(len(unknown), "field"), text.Join(unknown))
		}
	}
	return nil
}

func findings(before graph.Graph, in plugin.Input, offline bool) []finding {
	found := []finding{}
	add := func(at manifest.Position, object kinds.Ref, problem graph.Problem) {
		if offline {
			rewordOffline(&problem)
		}
		found = append(found, finding{Position: at, Object: object, Reason: problem.Reason, Problem: problem.Message, Fix: problem.Fix})
	}
	for _, rejection := range in.Rejections {
		add(rejection.Position, rejection.Object, rejection.Problem)
	}
	after := applied{graph.Over(before)}
	for _, entry := range in.Entries {
		after.Put(entry.Node)
	}
	for _, entry := range in.Entries {
		problems := graph.References(after, entry.Node)
		if route, isRoute := entry.Node.(*kinds.Route); isRoute {
			problems = append(problems, graph.Misnamed(after, route)...)
		}
		for _, problem := range problems {
			add(entry.Source.Position, entry.Ref, problem)
		}
	}
	return found
}

// applied is a cluster after an apply, which does not undo a delete. Unlike
// Overlay.Apply it reads only the objects that are referenced, so a check needs fewer rights.
type applied struct{ *graph.Overlay }

func (a applied) Get(ref kinds.Ref) (kinds.Node, error) {
	if live, _ := a.Graph.Get(ref); live != nil && live.Meta().Terminating() {
		return live, nil
	}
	return a.Overlay.Get(ref)
}

// rewordOffline claims no more about an absence than that it is not in the manifests.
func rewordOffline(problem *graph.Problem) {
	if problem.Reason == v1alpha1.ReasonNotGranted {
		problem.Message = fmt.Sprintf("No ReferenceGrant in the manifests permits the reference to %s.", problem.Object)
	} else if problem.Absent {
		problem.Message = fmt.Sprintf("%s is not in the manifests.", problem.Object)
		problem.Fix = "Add it, correct the name, or leave out --offline to look in the cluster too."
	}
}
