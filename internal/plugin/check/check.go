// Package check validates the references in manifests, and says what deleting their objects would break.
package check

import (
	"context"
	"fmt"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
)

// inScope reports whether a kind makes or resolves a reference, or takes along objects that do.
func inScope(kind *kinds.Kind) bool {
	return kind.Referrer != nil || kind.Finalized || kind == kinds.GrantKind || kind == kinds.NamespaceKind || kind == kinds.CRDKind
}

// Run validates the references in manifests as if they had been applied to
// the cluster. With no cluster, it holds them against each other alone.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, manifests plugin.Manifests) error {
	entries, total, err := manifests.Read(terminal.In, kinds.Where(inScope))
	if err != nil {
		return err
	}
	r := &report{Objects: total, Checked: len(entries)}
	if cluster == nil {
		r.Findings = findings(&graph.Memory{}, entries, offline)
		return r.finish(terminal)
	}
	view := cluster.View()
	if err := view.Ask(ctx, func() { r.Findings = findings(view, entries, func(*graph.Problem) {}) }); err != nil {
		return err
	}
	r.Unreadable = plugin.GapsOf(view.Gaps()...)
	return r.finish(terminal)
}

func findings(before graph.Graph, entries []plugin.Entry, reword func(*graph.Problem)) []finding {
	after := applied{graph.Over(before)}
	for _, entry := range entries {
		after.Put(entry.Node)
	}
	found := []finding{}
	for _, entry := range entries {
		for _, problem := range graph.References(after, entry.Node) {
			reword(&problem)
			found = append(found, finding{Position: entry.Position, Object: entry.Ref, Reason: problem.Reason, Problem: problem.Message, Fix: problem.Fix})
		}
	}
	return found
}

// applied is a cluster after an apply, which does not undo a delete.
type applied struct{ *graph.Overlay }

func (a applied) Get(ref kinds.Ref) (kinds.Node, error) {
	if live, _ := a.Graph.Get(ref); live != nil && live.Meta().Terminating() {
		return live, nil
	}
	return a.Overlay.Get(ref)
}

// offline rewords an absence, since only the manifests were searched.
func offline(problem *graph.Problem) {
	if problem.Reason == v1alpha1.ReasonNotGranted {
		problem.Message = fmt.Sprintf("No ReferenceGrant in the manifests permits the reference to %s.", problem.Object)
	} else if problem.Absent {
		problem.Message = fmt.Sprintf("%s is not in the manifests.", problem.Object)
		problem.Fix = "Add it, correct the name, or leave out --offline to look in the cluster too."
	}
}
