package datastore

import (
	"context"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
)

// Source joins the pools that it is given with the endpoints that it watches.
// Its methods are safe for concurrent use, before, while and after it runs.
type Source struct {
	kind kind

	// snapshots maps a pool's key to its *Snapshot. Loads take no lock, and a
	// store costs the same however many pools there are.
	snapshots   sync.Map
	subscribers subscribers
	synced      chan struct{}

	mu    sync.Mutex
	pools map[types.NamespacedName]*Pool
	index index // nil until the first listing
}

// kind is what differs between watching Pods and watching EndpointSlices.
type kind struct {
	example   runtime.Object
	listWatch cache.ListerWatcher
	// strip reduces an API object to what an index keeps. It accepts its own result.
	strip    func(object any) record
	newIndex func() index
}

// index knows which endpoints belong to which pool. The methods that take an
// object return the pools whose endpoints may have changed.
type index interface {
	put(object record) []*Pool
	remove(key types.NamespacedName) []*Pool
	addPool(pool *Pool)
	removePool(pool *Pool)
	// endpoints returns a list that is never modified afterwards.
	endpoints(pool *Pool) (endpoints []Endpoint, lagging bool)
}

func newSource(kind kind) *Source {
	return &Source{kind: kind, synced: make(chan struct{}), pools: map[types.NamespacedName]*Pool{}}
}

// Run watches for endpoints until ctx ends, and retries whatever fails. Call it
// once. Afterwards the snapshots stay readable, with the endpoints last seen.
func (s *Source) Run(ctx context.Context) {
	cache.NewReflectorWithOptions(s.kind.listWatch, s.kind.example, feed{s}, cache.ReflectorOptions{Name: "datastore"}).RunWithContext(ctx)
}

// Synced is closed once every snapshot reflects the first full listing.
func (s *Source) Synced() <-chan struct{} { return s.synced }

// Snapshot returns a pool's current snapshot, without taking a lock or
// allocating. It returns nil for a pool that is not set, and for every pool
// before the first listing, when "no endpoints" would be a guess.
func (s *Source) Snapshot(pool types.NamespacedName) *Snapshot {
	value, _ := s.snapshots.Load(pool)
	snapshot, _ := value.(*Snapshot)
	return snapshot
}

// SetPool adds a pool or replaces the one of the same name. Once the Source has
// synced, the pool's snapshot is up to date when SetPool returns.
func (s *Source) SetPool(object *inferencev1.InferencePool) {
	pool := settingsOf(object)
	s.update(func() []types.NamespacedName {
		old := s.pools[pool.Key]
		if reflect.DeepEqual(old, pool) {
			return nil
		}
		s.pools[pool.Key] = pool
		if s.index == nil {
			return nil
		}
		if old != nil {
			s.index.removePool(old)
		}
		s.index.addPool(pool)
		endpoints, lagging := s.index.endpoints(pool)
		s.snapshots.Store(pool.Key, newSnapshot(pool, endpoints, lagging))
		return []types.NamespacedName{pool.Key}
	})
}

// DeletePool forgets a pool. Call it when the pool is gone, not when it starts to terminate.
func (s *Source) DeletePool(key types.NamespacedName) {
	s.update(func() []types.NamespacedName {
		pool := s.pools[key]
		delete(s.pools, key)
		if pool == nil || s.index == nil {
			return nil
		}
		s.index.removePool(pool)
		s.snapshots.Delete(key)
		return []types.NamespacedName{key}
	})
}

// update makes a change under the lock, and announces it outside, so that a
// subscriber may call back into the Source.
func (s *Source) update(change func() (changed []types.NamespacedName)) {
	s.mu.Lock()
	changed := change()
	s.mu.Unlock()
	s.subscribers.notify(changed)
}

// refresh replaces the snapshots whose endpoints differ from the index's.
func (s *Source) refresh(pools []*Pool) (changed []types.NamespacedName) {
	for _, pool := range pools {
		endpoints, lagging := s.index.endpoints(pool)
		if old := s.Snapshot(pool.Key); old != nil && old.Lagging == lagging && slices.EqualFunc(old.Endpoints, endpoints, Endpoint.equal) {
			continue
		}
		s.snapshots.Store(pool.Key, newSnapshot(pool, endpoints, lagging))
		changed = append(changed, pool.Key)
	}
	return changed
}
