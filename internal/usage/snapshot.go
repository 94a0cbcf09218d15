package usage

import (
	"maps"
	"slices"
	"sync"

	"github.com/poolwarden/poolwarden/internal/refs"
)

// Snapshot is a View of the objects that were put in it. It is safe to fill
// concurrently, and to read once that is done. The zero value is empty.
type Snapshot struct {
	mu         sync.Mutex
	crd        refs.Scope
	namespaces map[string]refs.Scope
	pools      table[refs.Pool]
	services   table[refs.Service]
	routes     table[refs.Route]
	grants     table[refs.Grant]
}

var _ View = (*Snapshot)(nil)

// SetPoolCRD records the state of the InferencePool CRD.
func (s *Snapshot) SetPoolCRD(crd refs.Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crd = crd
}

// AddNamespace adds or replaces a namespace.
func (s *Snapshot) AddNamespace(namespace refs.Scope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces == nil {
		s.namespaces = map[string]refs.Scope{}
	}
	s.namespaces[namespace.Name] = namespace
}

// AddPool adds or replaces a pool.
func (s *Snapshot) AddPool(pool *refs.Pool) {
	picker, _ := pool.PickerService()
	s.pools.put(pool.Ref, pool, picker)
}

// AddService adds or replaces a Service.
func (s *Snapshot) AddService(service *refs.Service) { s.services.put(service.Ref, service) }

// AddRoute adds or replaces a route.
func (s *Snapshot) AddRoute(route *refs.Route) {
	targets := make([]refs.Ref, len(route.Backends))
	for i, backend := range route.Backends {
		targets[i] = backend.Ref
	}
	s.routes.put(route.Ref, route, targets...)
}

// AddGrant adds or replaces a grant.
func (s *Snapshot) AddGrant(grant *refs.Grant) {
	s.grants.put(grant.Ref, grant, refs.Ref{Namespace: grant.Namespace})
}

// Namespace implements View.
func (s *Snapshot) Namespace(name string) refs.Scope { return s.namespaces[name] }

// PoolCRD implements View.
func (s *Snapshot) PoolCRD() refs.Scope { return s.crd }

// Pool implements View.
func (s *Snapshot) Pool(ref refs.Ref) *refs.Pool { return s.pools.rows[ref].value }

// Service implements View.
func (s *Snapshot) Service(ref refs.Ref) *refs.Service { return s.services.rows[ref].value }

// PoolsOf implements View.
func (s *Snapshot) PoolsOf(service refs.Ref) []*refs.Pool { return s.pools.lookup(service) }

// RoutesTo implements View.
func (s *Snapshot) RoutesTo(targets ...refs.Ref) []*refs.Route { return s.routes.lookup(targets...) }

// Grants implements View.
func (s *Snapshot) Grants(namespace string) []*refs.Grant {
	return s.grants.lookup(refs.Ref{Namespace: namespace})
}

// Pools returns every pool, sorted.
func (s *Snapshot) Pools() []*refs.Pool {
	return s.pools.values(slices.Collect(maps.Keys(s.pools.rows)))
}

func (s *Snapshot) hasRouteToPoolIn(namespace string) bool {
	for target := range s.routes.index {
		if target.Kind == refs.KindPool && target.Namespace == namespace {
			return true
		}
	}
	return false
}

// table holds values by their own reference, and finds them by others.
type table[T any] struct {
	mu    sync.Mutex
	rows  map[refs.Ref]row[T]
	index map[refs.Ref][]refs.Ref
}

type row[T any] struct {
	value *T
	keys  []refs.Ref
}

func (t *table[T]) put(ref refs.Ref, value *T, keys ...refs.Ref) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows, t.index = map[refs.Ref]row[T]{}, map[refs.Ref][]refs.Ref{}
	}
	for _, key := range t.rows[ref].keys {
		t.index[key] = slices.DeleteFunc(t.index[key], func(indexed refs.Ref) bool { return indexed == ref })
	}
	t.rows[ref] = row[T]{value, keys}
	for _, key := range keys {
		t.index[key] = append(t.index[key], ref)
	}
}

func (t *table[T]) lookup(keys ...refs.Ref) []*T {
	var found []refs.Ref
	for _, key := range keys {
		found = append(found, t.index[key]...)
	}
	return t.values(found)
}

func (t *table[T]) values(wanted []refs.Ref) []*T {
	slices.SortFunc(wanted, refs.Compare)
	var values []*T
	for _, ref := range slices.Compact(wanted) {
		values = append(values, t.rows[ref].value)
	}
	return values
}
