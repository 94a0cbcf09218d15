package evidence

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Confirmed answers a question from the cache, and then makes sure of the answer.
//
// The question returns the objects that its answer rests on. Each of those is
// read again from the API server and laid over the cache, and the question is
// asked again, until it rests on nothing new. Objects of the uncached kinds are
// read as it asks for them. Any read that fails makes it an error.
func (l *Live) Confirmed(ctx context.Context, uncached []*kinds.Kind, question func(graph.Graph) (restsOn []kinds.Ref)) error {
	view, fresh, confirmed := l.View(), graph.Over(l.cache), sets.New[kinds.Ref]()
	g := split{Graph: fresh, view: view, uncached: uncached}
	for {
		var restsOn []kinds.Ref
		if err := cmp.Or(view.Ask(ctx, func() { restsOn = question(g) }), view.Err()); err != nil {
			return err
		}
		unconfirmed := sets.New(restsOn...).Difference(confirmed).UnsortedList()
		if len(unconfirmed) == 0 {
			return nil
		}
		read, err := l.getAll(ctx, unconfirmed)
		if err != nil {
			return err
		}
		for _, ref := range unconfirmed {
			if node, _ := read.Get(ref); node != nil {
				fresh.Put(node)
			} else {
				fresh.Remove(ref)
			}
		}
		confirmed.Insert(unconfirmed...)
	}
}

// getAll reads some objects in parallel, and returns those that exist.
func (l *Live) getAll(ctx context.Context, refs []kinds.Ref) (*graph.Memory, error) {
	view := l.View()
	err := view.Ask(ctx, func() {
		for _, ref := range refs {
			_, _ = view.Get(ref) // The View keeps the node and the error.
		}
	})
	return &view.Memory, cmp.Or(err, view.Err())
}

// split is a graph that takes some kinds from a View.
type split struct {
	graph.Graph

	view     *View
	uncached []*kinds.Kind
}

func (s split) of(kind *kinds.Kind) graph.Graph {
	if slices.Contains(s.uncached, kind) {
		return s.view
	}
	return s.Graph
}

func (s split) Get(ref kinds.Ref) (kinds.Node, error) { return s.of(ref.Kind).Get(ref) }
func (s split) Need(source graph.Source) error        { return s.of(source.Kind).Need(source) }
func (s split) List(source graph.Source) []kinds.Node { return s.of(source.Kind).List(source) }

func (s split) Linked(kind *kinds.Kind, targets ...kinds.Ref) []kinds.Node {
	return s.of(kind).Linked(kind, targets...)
}
