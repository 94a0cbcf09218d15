// Package evidence fills a graph from informers or from the API server, and knows how fresh it is.
//
// A Cache is fast, and may be late. A View reads the API server as a question
// asks for things, and is as new as the call. Releases combines the two to say
// when a finalizer may go.
package evidence

import (
	"errors"
	"fmt"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

var errNotCached = errors.New("the operator does not cache this kind")

// Cache is a graph that informers keep. Every question is an index lookup, and
// every answer may be late: it is reason to keep a finalizer, never to remove one.
type Cache struct {
	kube.Group

	stores map[*kinds.Kind]*kube.Store
}

var _ graph.Graph = (*Cache)(nil)

// NewCache returns a cache of every kind that is registered as cached. The caller starts it.
func NewCache(server *kube.Server) *Cache {
	c := &Cache{stores: map[*kinds.Kind]*kube.Store{}}
	// The other stores learn from the one of CRDs when their kind arrives, so that one comes first.
	for _, kind := range append([]*kinds.Kind{kinds.CRDKind}, kinds.All()...) {
		if kind.Cached && c.stores[kind] == nil {
			c.stores[kind] = server.NewStore(kind, kind.CacheSelector, kind.Summarize, c.stores[kinds.CRDKind])
			c.Group = append(c.Group, c.stores[kind])
		}
	}
	return c
}

// ForUsage returns the caches that say who uses what. Finalizers wait for no others.
func (c *Cache) ForUsage() (group kube.Group) {
	for _, kind := range kindsThatUsersReads() {
		group = append(group, c.stores[kind])
	}
	return group
}

// Get implements graph.Graph.
func (c *Cache) Get(ref kinds.Ref) (kinds.Node, error) {
	if store := c.stores[ref.Kind]; store != nil {
		if node := store.Get(ref.Key()); node != nil {
			return node, nil
		}
	}
	return nil, c.Need(graph.Source{Kind: ref.Kind})
}

// Need implements graph.Graph.
func (c *Cache) Need(source graph.Source) error {
	store := c.stores[source.Kind]
	if store == nil {
		return errNotCached
	}
	access := store.Access()
	if access.Skipped {
		return fmt.Errorf("%w: %w", graph.ErrSkipped, access.Err)
	}
	return access.Err
}

// List implements graph.Graph.
func (c *Cache) List(source graph.Source) []kinds.Node {
	if store := c.stores[source.Kind]; store != nil {
		return store.List(source.Namespace)
	}
	return nil
}

// Linked implements graph.Graph.
func (c *Cache) Linked(kind *kinds.Kind, targets ...kinds.Ref) []kinds.Node {
	if store := c.stores[kind]; store != nil {
		return store.Linked(targets...)
	}
	return nil
}

// Reached reports whether the cache has applied every change to a kind up to a resource version.
func (c *Cache) Reached(kind *kinds.Kind, resourceVersion string) bool {
	return c.stores[kind].Reached(resourceVersion)
}

// Watching reports whether the cache of a kind is, at worst, late. It is not if
// the kind cannot be read, or if it is empty only because its CRD is new.
func (c *Cache) Watching(kind *kinds.Kind) bool {
	access := c.stores[kind].Access()
	return access.Skipped || (access.Err == nil && (!access.Absent || !c.stores[kind].Installed()))
}

// ruledOut reports whether an optional kind is not worth a request, and what a graph should say about it then.
func (c *Cache) ruledOut(kind *kinds.Kind) (bool, error) {
	store := c.stores[kind]
	if store == nil || !kind.Optional || !(kube.Group{c.stores[kinds.CRDKind]}).HasSynced() {
		return false, nil
	}
	if store.Access().Skipped {
		return true, c.Need(graph.Source{Kind: kind})
	}
	return !store.Installed(), nil
}
