package datastore

import (
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
)

// Snapshot is one pool and the endpoints that belong to it. It is shared
// between readers: do not modify it, or anything that it refers to.
type Snapshot struct {
	Pool Pool
	// Endpoints has one entry for each Pod that has an address and has not
	// finished, ready or not, sorted by name.
	Endpoints []Endpoint
	// Ready counts the ready Endpoints, and Total all of them.
	Ready, Total int
	// Lagging says that some Endpoints come from slices that were made for another
	// selector than Pool's, as they do between an edit and the slices' update.
	Lagging bool
}

// Pool holds the settings of an InferencePool.
type Pool struct {
	Key        types.NamespacedName
	UID        types.UID
	Generation int64
	// Terminating says that the pool has been deleted, and a finalizer holds it.
	Terminating bool
	Selector    map[string]string
	TargetPorts []uint16
	AppProtocol inferencev1.AppProtocol
	// Picker is nil if the pool names none.
	Picker *inferencev1.EndpointPickerRef
}

// Endpoint is one Pod of a pool.
type Endpoint struct {
	// Name is the Pod's name, or its address if a slice does not name it.
	Name string
	// Addresses is never empty. IPv4 comes before IPv6.
	Addresses []netip.Addr
	// Ports are the pool's target ports that are active on this Pod.
	Ports []uint16
	// Zone is empty if it is not known, as it never is from a Pod.
	Zone string
	// Ready says that the Pod can take new requests: it is ready, is not
	// terminating, and has an active port.
	Ready       bool
	Terminating bool
}

func (e Endpoint) equal(other Endpoint) bool {
	return e.Name == other.Name && e.Zone == other.Zone && e.Ready == other.Ready && e.Terminating == other.Terminating &&
		slices.Equal(e.Addresses, other.Addresses) && slices.Equal(e.Ports, other.Ports)
}

func newSnapshot(pool *Pool, endpoints []Endpoint, lagging bool) *Snapshot {
	snapshot := &Snapshot{Pool: *pool, Endpoints: endpoints, Total: len(endpoints), Lagging: lagging}
	for i := range endpoints {
		if endpoints[i].Ready {
			snapshot.Ready++
		}
	}
	return snapshot
}

// settingsOf copies what a snapshot needs, so that the caller keeps its object.
func settingsOf(object *inferencev1.InferencePool) *Pool {
	pool := &Pool{
		Key:         keyOf(object),
		UID:         object.UID,
		Generation:  object.Generation,
		Terminating: object.DeletionTimestamp != nil,
		Selector:    make(map[string]string, len(object.Spec.Selector.MatchLabels)),
		AppProtocol: object.Spec.AppProtocol,
		Picker:      object.Spec.EndpointPickerRef.DeepCopy(),
	}
	for key, value := range object.Spec.Selector.MatchLabels {
		pool.Selector[string(key)] = string(value)
	}
	for _, port := range object.Spec.TargetPorts {
		pool.TargetPorts = append(pool.TargetPorts, uint16(port.Number)) //nolint:gosec // the CRD allows 1 to 65535
	}
	return pool
}

// sortedAddresses puts addresses in the order of Endpoint.Addresses, in place.
func sortedAddresses(addresses []netip.Addr) []netip.Addr {
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
