package kinds

import (
	"cmp"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Route summarizes an object of any kind that has a Referrer.
type Route struct {
	Object

	// Backends are the pools and Services that the spec names, sorted, each once.
	Backends []Backend
	// OtherBackends is set if the route also leads somewhere that is not among those.
	OtherBackends bool
	// OtherParents is set if it has a parent that is not among its Parents, as it has in a mesh.
	OtherParents bool
	// NearMisses are references that seem meant for a pool and do not name one.
	NearMisses []NearMiss
	// Parents are the route's Gateways and ListenerSets, sorted. They and the hostnames are kept only if it names a pool.
	Parents   []Parent
	Hostnames []gatewayv1.Hostname
}

// Backend is all of a route's references to one pool or Service.
type Backend struct {
	Ref

	// ZeroWeight is set if the route names it only with weight 0.
	ZeroWeight bool
	// Needed is set if requests fail without it: it is not only a mirror, or named only with weight 0.
	Needed bool
	// Places are where the references are. To save memory, they are left out if the route leads nowhere else.
	Places []Place
}

// Place is where a reference is in a route.
type Place struct {
	// Pointer is a JSON pointer to the reference.
	Pointer string
	// Item is the length of the pointer's prefix that names the list item to remove with it, or 0 if it must not be removed.
	Item int
	// Among is the length of that item's list.
	Among int
	// Weight is as written, or 0 if there is none.
	Weight int64
}

// NearMiss is a reference that seems meant for a pool, and that no gateway will take for one.
type NearMiss struct {
	// Pool is the pool that was probably meant.
	Pool Ref
	// Group and Kind are as written, after defaulting.
	Group, Kind string
}

func compareNearMisses(a, b NearMiss) int {
	return cmp.Or(Compare(a.Pool, b.Pool), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
}

func (r *Route) mergeBackends() {
	slices.SortStableFunc(r.Backends, func(a, b Backend) int { return Compare(a.Ref, b.Ref) })
	var merged []Backend
	for _, backend := range r.Backends {
		if len(merged) == 0 || merged[len(merged)-1].Ref != backend.Ref {
			merged = append(merged, backend)
			continue
		}
		last := &merged[len(merged)-1]
		last.ZeroWeight, last.Needed = last.ZeroWeight && backend.ZeroWeight, last.Needed || backend.Needed
		last.Places = append(last.Places, backend.Places...)
	}
	if len(merged) == 1 && !r.OtherBackends {
		merged[0].Places = nil
	}
	slices.SortFunc(r.NearMisses, compareNearMisses)
	r.Backends, r.NearMisses = merged, slices.Compact(r.NearMisses)
}

// Edges implements Node.
func (r *Route) Edges() []Ref {
	edges := slices.Grow(r.ownerEdges(), len(r.Backends)+len(r.Parents))
	for _, backend := range r.Backends {
		edges = append(edges, backend.Ref)
	}
	for _, parent := range r.Parents {
		edges = append(edges, parent.Gateway)
	}
	return edges
}

// Generator returns the referrer that this route was generated from, if that is of a known kind.
func (r *Route) Generator() (Ref, bool) {
	if r.Controller == nil {
		return Ref{}, false
	}
	group, _, _ := strings.Cut(r.Controller.APIVersion, "/")
	kind := Find(group, r.Controller.Kind)
	return kind.Ref(r.Namespace, r.Controller.Name), kind != nil && kind.Referrer != nil
}

// Backend returns the route's reference to target, if it has one.
func (r *Route) Backend(target Ref) (Backend, bool) {
	i, found := slices.BinarySearchFunc(r.Backends, target, func(b Backend, target Ref) int { return Compare(b.Ref, target) })
	if !found {
		return Backend{}, false
	}
	return r.Backends[i], true
}

// Since returns a copy of the route with only the references that old, which may be nil, lacks.
func (r *Route) Since(old *Route) *Route {
	if old == nil {
		return r
	}
	added := *r
	added.Backends = slices.DeleteFunc(slices.Clone(r.Backends), func(b Backend) bool {
		_, had := old.Backend(b.Ref)
		return had
	})
	added.NearMisses = slices.DeleteFunc(slices.Clone(r.NearMisses), func(m NearMiss) bool {
		_, had := slices.BinarySearchFunc(old.NearMisses, m, compareNearMisses)
		return had
	})
	return &added
}
