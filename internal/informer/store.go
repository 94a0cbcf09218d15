package informer

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/poolwarden/poolwarden/internal/resource"
)

const indexName = "keys"

// Store caches a summary of each object of one kind. Summaries are shared: treat them as read-only.
type Store[T any] struct {
	informer cache.SharedIndexInformer
	health   *health
	// unread reports whether the kind's CRD has arrived and its objects have not been listed yet.
	unread func() bool
}

// entry gives the informer the little metadata that it needs.
type entry[T any] struct {
	namespace, name, resourceVersion string
	summary                          *T
}

func (e *entry[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.namespace, Name: e.name, ResourceVersion: e.resourceVersion}
}

// probe stands in for an object whose index keys are the ones to look up.
type probe []string

func newStore[O resource.Object, T any](source cache.ListerWatcher, example runtime.Object, summarize func(O) *T, keys func(*T) []string) *Store[T] {
	informer := cache.NewSharedIndexInformer(source, example, 0, cache.Indexers{indexName: func(item any) ([]string, error) {
		if wanted, ok := item.(probe); ok || keys == nil {
			return wanted, nil
		}
		return keys(summaryOf[T](item)), nil
	}})
	utilruntime.Must(informer.SetTransform(func(item any) (any, error) {
		object, ok := item.(O)
		if !ok {
			return item, nil // a streamed list passes through twice
		}
		return &entry[T]{object.GetNamespace(), object.GetName(), object.GetResourceVersion(), summarize(object)}, nil
	}))
	return &Store[T]{informer: informer, health: &health{}, unread: func() bool { return false }}
}

func summaryOf[T any](item any) *T {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if e, ok := item.(*entry[T]); ok {
		return e.summary
	}
	return nil
}

func summariesOf[T any](items []any) []*T {
	summaries := make([]*T, len(items))
	for i, item := range items {
		summaries[i] = summaryOf[T](item)
	}
	return summaries
}

// Get returns an object's summary, or nil.
func (s *Store[T]) Get(key types.NamespacedName) *T {
	item, _, _ := s.informer.GetStore().GetByKey(cache.NamespacedNameAsObjectName(key).String())
	return summaryOf[T](item)
}

// List returns every summary, in no order.
func (s *Store[T]) List() []*T { return summariesOf[T](s.informer.GetStore().List()) }

// Lookup returns the summaries that have any of the index keys, each once and
// in no order. It sees one state of the store, so it cannot miss an object that
// is moving from one of the keys to another.
func (s *Store[T]) Lookup(keys ...string) []*T {
	items, err := s.informer.GetIndexer().Index(indexName, probe(keys))
	utilruntime.Must(err) // the index exists, and its function never fails
	return summariesOf[T](items)
}

// Reached reports whether the store has applied every change up to a resource
// version of its own kind.
func (s *Store[T]) Reached(resourceVersion string) bool {
	// Not the informer's LastSyncResourceVersion, which runs ahead of the store.
	order, err := resourceversion.CompareResourceVersion(s.informer.GetStore().LastStoreSyncResourceVersion(), resourceVersion)
	return err == nil && order >= 0
}

// OnChange calls handle after each change, and once for each object already
// there. For a new object before is nil; for a deleted one, after is.
func (s *Store[T]) OnChange(handle func(before, after *T)) {
	// This fails only once the informer has stopped, when no change can follow.
	_, _ = s.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(after any) { handle(nil, summaryOf[T](after)) },
		UpdateFunc: func(before, after any) { handle(summaryOf[T](before), summaryOf[T](after)) },
		DeleteFunc: func(before any) { handle(summaryOf[T](before), nil) },
	})
}

// Run keeps the store current until ctx ends.
func (s *Store[T]) Run(ctx context.Context) { s.informer.RunWithContext(ctx) }

// Synced is closed once the store holds its first full listing.
func (s *Store[T]) Synced() <-chan struct{} { return s.informer.HasSyncedChecker().Done() }

// Unreadable returns why the kind cannot be listed, if that will last until someone mends it.
func (s *Store[T]) Unreadable() error { return s.health.get() }

// Following reports whether the store is, at worst, late: not Unreadable, and
// not empty only because its CRD is new.
func (s *Store[T]) Following() bool { return s.Unreadable() == nil && !s.unread() }

// OnReadabilityChange calls handle when Unreadable changes between nil and an error.
func (s *Store[T]) OnReadabilityChange(handle func()) { s.health.subscribe(handle) }
