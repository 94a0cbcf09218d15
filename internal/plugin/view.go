package plugin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

// View is the graph of a cluster as the caller may see it, for one run of a question.
type View struct {
	graph.Graph

	Operator Operator
	Settings Settings
	survey   *graph.Survey
}

// Ask runs a pure question until it has read all that it needs, and returns what it could not read.
// Only the question's last error counts, because an earlier one may rest on what had not been read yet.
func (c *Cluster) Ask(ctx context.Context, question func(*View) error) (Gaps, error) {
	live := evidence.NewLive(c.Server, nil).View()
	// The documented rights have list for all but these.
	live.ListOnly = kinds.Where(func(kind *kinds.Kind) bool { return !kind.ClusterScoped && kind != kinds.GatewayKind })
	live.Lacks = c.lacks
	var questionErr error
	readErr := live.Ask(ctx, func() { questionErr = question(&View{Graph: live, Settings: c.settings}) })
	return GapsOf(live.Gaps()...), cmp.Or(readErr, questionErr)
}

// Inspect is Ask for a question that depends on the state of the operator.
func (c *Cluster) Inspect(ctx context.Context, question func(*View) error) (Gaps, error) {
	operator, err := c.findOperator(ctx)
	if err != nil {
		return nil, err
	}
	return c.Ask(ctx, func(view *View) error {
		view.Operator = operator
		return question(view)
	})
}

// Over returns a View of another state of the same cluster.
func (v *View) Over(g graph.Graph) *View {
	return &View{Graph: g, Operator: v.Operator, Settings: v.Settings}
}

// Need skips an optional kind that the caller may not read, as the operator does.
func (v *View) Need(source graph.Source) error {
	err := v.Graph.Need(source)
	if source.Kind.Optional && kube.IsLasting(err) {
		return fmt.Errorf("%w: %w", graph.ErrSkipped, err)
	}
	return err
}
