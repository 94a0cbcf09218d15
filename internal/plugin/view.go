package plugin

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

// View is the graph of a cluster as the caller may see it. Put questions to it inside Ask.
type View struct {
	*evidence.View

	// Operator is known only to a View from Inspect.
	Operator Operator
	settings Settings
}

// View returns a View that has read nothing.
func (c *Cluster) View() *View {
	view := evidence.NewLive(c.Server, nil).View()
	// The documented rights have list for all but these.
	view.ListOnly = kinds.Where(func(kind *kinds.Kind) bool { return !kind.ClusterScoped && kind != kinds.GatewayKind })
	view.Lacks = c.lacks
	return &View{View: view, settings: c.settings}
}

// Inspect finds the operator, and then runs a question until it has read all that it needs.
func (c *Cluster) Inspect(ctx context.Context, question func(*View)) (err error) {
	view := c.View()
	if view.Operator, err = c.findOperator(ctx); err != nil {
		return err
	}
	return view.Ask(ctx, func() { question(view) })
}

// Need skips an optional kind that the caller may not read, as the operator does.
func (v *View) Need(source graph.Source) error {
	err := v.View.Need(source)
	if source.Kind.Optional && kube.IsLasting(err) {
		return fmt.Errorf("%w: %w", graph.ErrSkipped, err)
	}
	return err
}

// Managed returns the pools of a namespace, or of all, each followed by its
// picker Service unless that came earlier. The error says why the pools are not known.
func Managed(g graph.Graph, namespace string) ([]kinds.Ref, error) {
	var targets []kinds.Ref
	seen := sets.New[kinds.Ref]()
	pools, err := graph.List[*kinds.Pool](g, kinds.PoolKind, namespace)
	for _, pool := range pools {
		targets = append(targets, pool.Ref)
		if picker, ok := pool.PickerService(); ok && !seen.Has(picker) {
			seen.Insert(picker)
			targets = append(targets, picker)
		}
	}
	return targets, err
}
