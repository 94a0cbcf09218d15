package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

const indexName = "edges"

// Store caches a summary of each object of one kind.
//
// It is a thin layer over a client-go informer, used in place of
// controller-runtime's cache for three things: it holds a summary of a few
// hundred bytes where the object has thousands, a lookup of several edges is
// atomic, and it carries on while its CRD is removed and installed again.
type Store struct {
	*source

	informer    cache.SharedIndexInformer
	subscribers subscribers
}

// entry gives the informer the little metadata that it needs.
type entry struct{ node kinds.Node }

func (e *entry) GetObjectMeta() metav1.Object {
	meta := e.node.Meta()
	return &metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, ResourceVersion: meta.ResourceVersion}
}

// probe stands in for an object whose index keys are the ones to look up.
type probe []string

// NewStore returns a store of the objects of a kind that match a label selector,
// which may be empty. A kind that is not built in needs the store of CRDs.
func (s *Server) NewStore(kind *kinds.Kind, selector string, summarize func(kinds.APIObject) kinds.Node, crds *Store) *Store {
	source := newSource(s.client(kind), selector, crds)
	store := newStore(&cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}, kind, summarize)
	store.source = source
	return store
}

func newStore(from cache.ListerWatcher, kind *kinds.Kind, summarize func(kinds.APIObject) kinds.Node) *Store {
	indexers := cache.Indexers{indexName: func(item any) ([]string, error) {
		if wanted, ok := item.(probe); ok {
			return wanted, nil
		}
		node := nodeOf(item)
		// A namespace's name has no space, so it cannot be mistaken for the key of an edge.
		return append(edgeKeys(node.Edges()), node.Meta().Namespace), nil
	}}
	informer := cache.NewSharedIndexInformerWithOptions(from, kind.New(), cache.SharedIndexInformerOptions{Indexers: indexers, ObjectDescription: kind.CRD().Name})
	utilruntime.Must(informer.SetTransform(func(item any) (any, error) {
		if object, ok := item.(kinds.APIObject); ok {
			return &entry{summarize(object)}, nil
		}
		return item, nil // A streamed list passes through twice.
	}))
	store := &Store{informer: informer}
	_, err := informer.AddEventHandler(&store.subscribers)
	utilruntime.Must(err) // This fails only once an informer has stopped.
	return store
}

func edgeKeys(edges []kinds.Ref) probe {
	keys := make(probe, len(edges), len(edges)+1)
	for i, edge := range edges {
		keys[i] = edge.String()
	}
	return keys
}

func nodeOf(item any) kinds.Node {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if e, ok := item.(*entry); ok {
		return e.node
	}
	return nil
}

func nodesOf(items []any) []kinds.Node {
	nodes := make([]kinds.Node, len(items))
	for i, item := range items {
		nodes[i] = nodeOf(item)
	}
	return nodes
}

// Get returns an object's summary, or nil.
func (s *Store) Get(key types.NamespacedName) kinds.Node {
	item, _, _ := s.informer.GetStore().GetByKey(cache.NamespacedNameAsObjectName(key).String())
	return nodeOf(item)
}

// List returns the summaries in a namespace, or in all, in no order.
func (s *Store) List(namespace string) []kinds.Node {
	if namespace == metav1.NamespaceAll {
		return nodesOf(s.informer.GetStore().List())
	}
	items, err := s.informer.GetIndexer().ByIndex(indexName, namespace)
	utilruntime.Must(err) // The index exists.
	return nodesOf(items)
}

// Linked returns the summaries that have an edge to any of the targets, each once and in no
// order. It sees one state of the store, so it cannot miss an edge that is moving between them.
func (s *Store) Linked(targets ...kinds.Ref) []kinds.Node {
	items, err := s.informer.GetIndexer().Index(indexName, edgeKeys(targets))
	utilruntime.Must(err) // The index exists, and its function never fails.
	return nodesOf(items)
}

// Reached reports whether the store has applied every change up to a resource version of its own kind.
func (s *Store) Reached(resourceVersion string) bool {
	// The informer's LastSyncResourceVersion would not do, because it runs ahead of the store.
	order, err := resourceversion.CompareResourceVersion(s.informer.GetStore().LastStoreSyncResourceVersion(), resourceVersion)
	return err == nil && order >= 0
}

// Run keeps the store current until ctx ends.
func (s *Store) Run(ctx context.Context) { s.informer.RunWithContext(ctx) }

// Synced is closed once the store holds its first full listing.
func (s *Store) Synced() <-chan struct{} { return s.informer.HasSyncedChecker().Done() }
