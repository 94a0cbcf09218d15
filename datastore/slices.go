package datastore

import (
	"net/netip"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// SliceOptions narrows what a slice source watches. The zero value serves every pool in the cluster.
type SliceOptions struct {
	// Namespace limits the watch to one namespace.
	Namespace string
	// Pool limits the watch to the slices of the pools with this name.
	Pool string
	// Zone leaves out the endpoints that are not known to be in this zone.
	Zone string
}

// NewSliceSource returns a Source that takes endpoints from the EndpointSlices
// of the pools' shadow Services. It needs to list and watch EndpointSlices.
//
// The pool and its slices hear of a new selector at different times. Meanwhile the
// pool has the endpoints that the slices list, and its snapshot says that they lag.
func NewSliceSource(client kubernetes.Interface, options SliceOptions) *Source {
	matching := labels.Set{v1alpha1.RoleLabel: v1alpha1.RoleShadow}
	if options.Pool != "" {
		matching[discoveryv1.LabelServiceName] = v1alpha1.ShadowServiceName(options.Pool)
	}
	return newSource(kind{
		example:   &discoveryv1.EndpointSlice{},
		listWatch: listWatch(client, client.DiscoveryV1().EndpointSlices(options.Namespace), matching),
		strip:     stripSlice,
		newIndex: func() index {
			return &sliceIndex{
				zone:     options.Zone,
				byKey:    map[types.NamespacedName]*slice{},
				byShadow: multimap[shadow, *slice]{},
				pools:    map[shadow]*Pool{},
			}
		},
	})
}

// shadow names a shadow Service.
type shadow struct{ namespace, service string }

func shadowOf(pool *Pool) shadow {
	return shadow{pool.Key.Namespace, v1alpha1.ShadowServiceName(pool.Key.Name)}
}

// slice is what is kept of an EndpointSlice.
type slice struct {
	recordKey

	shadow shadow
	// selectorHash says which selector the endpoints came from, because the
	// EndpointSlice controller writes a slice's labels and endpoints together.
	selectorHash string
	// endpoints have no ports: those come from the pool, so that they never lag behind it.
	endpoints []Endpoint
}

func stripSlice(object any) record {
	if stripped, ok := object.(*slice); ok {
		return stripped
	}
	full := object.(*discoveryv1.EndpointSlice)
	stripped := &slice{
		recordKey:    recordKey{keyOf(full)},
		shadow:       shadow{full.Namespace, full.Labels[discoveryv1.LabelServiceName]},
		selectorHash: full.Labels[v1alpha1.SelectorHashLabel],
		endpoints:    make([]Endpoint, 0, len(full.Endpoints)),
	}
	for i := range full.Endpoints {
		if endpoint, ok := stripEndpoint(&full.Endpoints[i]); ok {
			stripped.endpoints = append(stripped.endpoints, endpoint)
		}
	}
	return stripped
}

// stripEndpoint follows the API's rules: only the first address has a meaning,
// and an absent ready condition means ready.
func stripEndpoint(full *discoveryv1.Endpoint) (Endpoint, bool) {
	if len(full.Addresses) == 0 {
		return Endpoint{}, false
	}
	address, err := netip.ParseAddr(full.Addresses[0])
	if err != nil {
		return Endpoint{}, false // a slice of host names
	}
	terminating := ptr.Deref(full.Conditions.Terminating, false)
	endpoint := Endpoint{
		Addresses:   []netip.Addr{address},
		Zone:        ptr.Deref(full.Zone, ""),
		Ready:       ptr.Deref(full.Conditions.Ready, true) && !terminating,
		Terminating: terminating,
	}
	if full.TargetRef != nil && full.TargetRef.Name != "" {
		endpoint.Name = full.TargetRef.Name
	} else {
		endpoint.Name = address.String()
	}
	return endpoint, true
}

// sliceIndex keeps each slice whole, whether or not its pool is known yet.
type sliceIndex struct {
	zone     string
	byKey    map[types.NamespacedName]*slice
	byShadow multimap[shadow, *slice]
	pools    map[shadow]*Pool
}

func (x *sliceIndex) put(object record) []*Pool {
	added := object.(*slice)
	affected := x.remove(added.key)
	x.byKey[added.key] = added
	x.byShadow.add(added.shadow, added)
	if pool := x.pools[added.shadow]; pool != nil && !slices.Contains(affected, pool) {
		affected = append(affected, pool)
	}
	return affected
}

func (x *sliceIndex) remove(key types.NamespacedName) []*Pool {
	removed := x.byKey[key]
	if removed == nil {
		return nil
	}
	delete(x.byKey, key)
	x.byShadow.remove(removed.shadow, removed)
	if pool := x.pools[removed.shadow]; pool != nil {
		return []*Pool{pool}
	}
	return nil
}

func (x *sliceIndex) addPool(pool *Pool)    { x.pools[shadowOf(pool)] = pool }
func (x *sliceIndex) removePool(pool *Pool) { delete(x.pools, shadowOf(pool)) }

func (x *sliceIndex) endpoints(pool *Pool) (endpoints []Endpoint, lagging bool) {
	var parts [][]Endpoint
	selectorHash := v1alpha1.SelectorHash(pool.Selector)
	for slice := range x.byShadow[shadowOf(pool)] {
		parts = append(parts, slice.endpoints)
		lagging = lagging || slice.selectorHash != selectorHash
	}
	endpoints = mergeCopies(slices.Concat(parts...))
	if x.zone != "" {
		endpoints = slices.DeleteFunc(endpoints, func(e Endpoint) bool { return e.Zone != x.zone })
	}
	for i := range endpoints {
		endpoints[i].Ports = pool.TargetPorts
	}
	return endpoints, lagging
}

// mergeCopies sorts endpoints and leaves one for each Pod, in place. A Pod is
// listed once for each address family, and twice while it moves between slices.
// Nothing says which copy is newer, so it is ready only if all of them say so.
func mergeCopies(copies []Endpoint) []Endpoint {
	slices.SortFunc(copies, byName)
	merged := copies[:0]
	for _, next := range copies {
		if len(merged) == 0 || merged[len(merged)-1].Name != next.Name {
			merged = append(merged, next)
			continue
		}
		pod := &merged[len(merged)-1]
		pod.Addresses = sortedAddresses(slices.Concat(pod.Addresses, next.Addresses))
		pod.Zone = max(pod.Zone, next.Zone) // a known zone wins, whatever the order
		pod.Ready = pod.Ready && next.Ready
		pod.Terminating = pod.Terminating || next.Terminating
	}
	return merged
}
