package informer

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
)

// Factory makes stores, and wakes those whose CRD is absent when it arrives.
type Factory struct {
	// CRDs must run for the other stores to notice a new CRD.
	CRDs *Store[refs.Scope]

	server *resource.Server
}

// NewFactory returns a factory whose stores read from server.
func NewFactory(server *resource.Server) *Factory {
	f := &Factory{server: server}
	f.CRDs = newStore(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return server.CRDs.List(ctx, options)
		},
		WatchFuncWithContext: server.CRDs.Watch,
	}, &metav1.PartialObjectMetadata{}, Scope[*metav1.PartialObjectMetadata], nil)
	return f
}

// Scope summarizes a namespace or a CRD.
func Scope[O metav1.Object](object O) *refs.Scope { return new(refs.ScopeOf(object)) }

// Options says what a Store holds.
type Options[O resource.Object, T any] struct {
	// Summarize reduces an object to what is cached. It may keep parts of the object.
	Summarize func(O) *T
	// Keys returns a summary's index keys, for Lookup. It is optional.
	Keys func(*T) []string
	// LabelSelector has the API server filter the objects. It is optional.
	LabelSelector string
}

// New returns a store for a kind.
func New[O resource.Object, T any](f *Factory, kind resource.Kind[O], options Options[O, T]) *Store[T] {
	client := resource.For(f.server, kind)
	source := &source[O]{client: client, labelSelector: options.LabelSelector, crdChanged: make(chan struct{}, 1)}
	store := newStore(&cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}, client.New(), options.Summarize, options.Keys)
	source.health = store.health
	store.unread = func() bool { return source.absent.Load() && f.CRDs.Get(types.NamespacedName{Name: kind.Name()}) != nil }
	f.CRDs.OnChange(func(_, crd *refs.Scope) {
		if crd != nil && crd.Name == kind.Name() {
			select {
			case source.crdChanged <- struct{}{}:
			default:
			}
		}
	})
	return store
}

// Whole keeps an object as it is, but for its managed fields, which nothing reads.
func Whole[T any, O interface {
	*T
	metav1.Object
}](object O) *T {
	// A copy, since an item of a list would keep the whole list alive.
	whole := *object
	O(&whole).SetManagedFields(nil)
	return &whole
}
