package evidence

import (
	"cmp"
	"context"
	"slices"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

// Live answers from the API server. Each answer takes in every write that was acknowledged before the call.
type Live struct {
	server *kube.Server
	cache  *Cache
	lists  *sharedList
}

// NewLive returns a Live that reads from server. The cache, which may be nil,
// only tells it which optional kinds are not installed or are skipped.
func NewLive(server *kube.Server, cache *Cache) *Live {
	return &Live{server: server, cache: cache, lists: &sharedList{
		latest: map[graph.Source]*flight{},
		read: func(ctx context.Context, source graph.Source) ([]kinds.Node, error) {
			objects, err := kube.List[kinds.APIObject](ctx, server, source.Kind, source.Namespace)
			nodes := make([]kinds.Node, len(objects))
			for i, object := range objects {
				nodes[i] = source.Kind.Summarize(object)
			}
			return nodes, err
		},
	}}
}

// Get returns an object's summary, or nil if it does not exist.
func (l *Live) Get(ctx context.Context, ref kinds.Ref) (kinds.Node, error) {
	return l.server.Get(ctx, ref)
}

// Namespace returns a namespace, or the zero Object if it does not exist.
func (l *Live) Namespace(ctx context.Context, name string) (kinds.Object, error) {
	return Ask(ctx, l, func(g graph.Graph) kinds.Object { return graph.Meta(g, kinds.NamespaceKind.Ref("", name)) })
}

// read gets one object or, if ref has no name, lists.
func (l *Live) read(ctx context.Context, ref kinds.Ref) ([]kinds.Node, error) {
	if ref.Name == "" {
		return l.lists.list(ctx, graph.Source{Kind: ref.Kind, Namespace: ref.Namespace})
	}
	node, err := l.Get(ctx, ref)
	return present(node), err
}

// Ask answers a question from a new View. Any read that fails makes it an error, and the answer then has gaps.
func Ask[T any](ctx context.Context, l *Live, question func(graph.Graph) T) (answer T, err error) {
	view := l.View()
	err = view.Ask(ctx, func() { answer = question(view) })
	return answer, cmp.Or(err, view.Err())
}

// Users returns who uses a pool or a Service. Any read that fails makes it an error.
//
// For a Service it reads pools on both sides of routes, because a route may be
// moving between two of them. Read only after, the pool that the route was seen
// on may be gone. Read only before, the pool or its grant may not be there yet.
func (l *Live) Users(ctx context.Context, target kinds.Object) (u graph.Usage, err error) {
	view, namespace := l.View(), target.Namespace
	err = view.Ask(ctx, func() {
		if u = graph.Users(view, target); len(u.Pools) > 0 {
			needRoutesToAnyPool(view, namespace)
		}
	})
	if err = cmp.Or(err, view.Err()); err != nil || len(u.Pools) == 0 || u.InUse() || !hasRouteToPoolIn(view, namespace) {
		return u, err
	}
	later, err := Ask(ctx, l, func(g graph.Graph) (nodes []kinds.Node) {
		for _, kind := range append(kinds.Pools(), kinds.GrantKind) {
			listed, _ := graph.List[kinds.Node](g, kind, namespace) // The View keeps the error.
			nodes = append(nodes, listed...)
		}
		return nodes
	})
	// No route may be read from here on, since it could have moved to a pool that is newer still.
	view.Put(later...)
	skipped := u.Skipped
	u = graph.Users(&view.Memory, target)
	u.Skipped = skipped
	return u, err
}

// needRoutesToAnyPool widens the search for a Service's users, since any pool may turn out to have it as its picker.
func needRoutesToAnyPool(g graph.Graph, namespace string) {
	grants, _ := graph.List[*kinds.Grant](g, kinds.GrantKind, namespace)
	for _, grant := range grants {
		if slices.ContainsFunc(grant.To, func(to kinds.Ref) bool { return to.Kind != kinds.ServiceKind }) {
			for _, from := range grant.From {
				_ = g.Need(graph.Source{Kind: from.Kind, Namespace: from.Namespace}) // The View keeps the error.
			}
		}
	}
}

func hasRouteToPoolIn(g graph.Graph, namespace string) bool {
	for _, kind := range kinds.Referrers() {
		for _, route := range g.List(graph.Source{Kind: kind}) {
			if slices.ContainsFunc(graph.PoolsBehind(g, route), func(pool kinds.Ref) bool { return pool.Namespace == namespace }) {
				return true
			}
		}
	}
	return false
}

// Confirm reads again the few objects that a usage rests on, and returns what is
// left of it. That can show that the target is in use, never that it is not.
func (l *Live) Confirm(ctx context.Context, u graph.Usage) (graph.Usage, error) {
	objects := []kinds.Ref{kinds.NamespaceKind.Ref("", u.Target.Namespace)}
	for _, pool := range slices.Concat(u.Pinned, u.Exported) {
		objects = append(objects, pool.Ref)
	}
	for _, route := range u.Routes {
		objects = append(objects, route.Ref, route.Via)
		if generator, generated := route.Generator(); generated {
			objects = append(objects, generator)
		}
		if route.Grant != nil {
			objects = append(objects, route.Grant.Ref)
		}
		if route.Via.Kind == kinds.ServiceKind {
			objects = append(objects, u.Pools[0].Ref) // A Service counts as a picker only while a pool names it.
		}
	}
	found, err := l.getAll(ctx, slices.DeleteFunc(objects, func(ref kinds.Ref) bool { return ref == u.Target.Ref }))
	// Deleting the CRD shows first in its pools, which saves reading it every time.
	terminating := func(pool kinds.Node) bool { return pool.Meta().Terminating() }
	if err == nil && slices.ContainsFunc(found.List(graph.Source{Kind: kinds.PoolKind}), terminating) {
		var crd kinds.Node
		crd, err = l.Get(ctx, kinds.PoolKind.CRD())
		found.Put(present(crd)...)
	}
	return graph.Users(found, u.Target), err
}
