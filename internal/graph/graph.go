// Package graph answers three questions about the objects on the path of a
// request: who needs this (Users), why would a request fail (Problems), and
// what does this change cut or mend (Impact). Its functions are pure.
//
//	Gateway <- route -(grant)-> pool -> picker Service -> picker workload -> ServiceAccount, ConfigMaps, RBAC
//	                              \---> model workloads -> Pods
//
// A Graph may be filled from informers, from the API server, from files, or
// from one of these with a change laid over it. The operator and the plugin ask
// the same functions, so they cannot disagree.
package graph

import (
	"errors"
	"slices"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// ErrSkipped marks an optional kind that may not be read. Its objects are taken not to exist as users.
var ErrSkipped = errors.New("the kind is skipped")

// Graph is what is known of a cluster. Callers may change the slices that it returns.
type Graph interface {
	// Get returns a node, or nil if the object does not exist. The error says why that is not known.
	// A graph that is filled on demand takes Get and Need as requests to read.
	Get(ref kinds.Ref) (kinds.Node, error)
	// Need returns nil if the graph has every object of the source, and otherwise why not.
	Need(source Source) error
	// List returns the nodes of a source that the graph has, in no order.
	List(source Source) []kinds.Node
	// Linked returns the nodes of a kind that have an edge to any of the targets, each once and
	// in no order. It must not miss a node whose edge is moving from one of the targets to another.
	Linked(kind *kinds.Kind, targets ...kinds.Ref) []kinds.Node
}

// Source is the objects of one kind in one namespace. An empty namespace means all of them.
type Source struct {
	Kind      *kinds.Kind
	Namespace string
}

// Gap is a source that could not be read.
type Gap struct {
	Source

	Err error
}

// Get returns a node of a known type, or nil if it does not exist or is not known.
func Get[N kinds.Node](g Graph, ref kinds.Ref) N {
	node, _ := g.Get(ref)
	typed, _ := node.(N)
	return typed
}

// Meta returns an object's metadata, or the zero Object if it does not exist or is not known.
func Meta(g Graph, ref kinds.Ref) kinds.Object {
	if node, _ := g.Get(ref); node != nil {
		return *node.Meta()
	}
	return kinds.Object{}
}

// List returns the nodes of a kind in a namespace, sorted, and why some may be missing.
func List[N kinds.Node](g Graph, kind *kinds.Kind, namespace string) ([]N, error) {
	source := Source{kind, namespace}
	err := g.Need(source)
	return sorted[N](g.List(source)), err
}

// Linked returns the nodes of some kinds that have an edge to any of the targets, sorted.
func Linked[N kinds.Node](g Graph, of []*kinds.Kind, targets ...kinds.Ref) []N {
	var nodes []kinds.Node
	for _, kind := range of {
		nodes = append(nodes, g.Linked(kind, targets...)...)
	}
	return sorted[N](nodes)
}

func sorted[N kinds.Node](nodes []kinds.Node) []N {
	slices.SortFunc(nodes, func(a, b kinds.Node) int { return kinds.Compare(a.Meta().Ref, b.Meta().Ref) })
	typed := make([]N, len(nodes))
	for i, node := range nodes {
		typed[i] = node.(N)
	}
	return typed
}

// RoutesTo returns the routes that name any of the targets, whether or not they count.
func RoutesTo(g Graph, targets ...kinds.Ref) []*kinds.Route {
	return Linked[*kinds.Route](g, kinds.Referrers(), targets...)
}

// PoolsOf returns the pools whose picker a Service is.
func PoolsOf(g Graph, service kinds.Ref) []*kinds.Pool {
	return Linked[*kinds.Pool](g, kinds.Pools(), service)
}

// Picker returns a pool's picker Service, or nil.
func Picker(g Graph, pool *kinds.Pool) *kinds.Service {
	if ref, ok := pool.PickerService(); ok {
		return Get[*kinds.Service](g, ref)
	}
	return nil
}

// ServiceEndpoints adds up the EndpointSlices of a Service.
func ServiceEndpoints(g Graph, service kinds.Ref) (counts v1alpha1.EndpointCounts) {
	for _, slice := range Linked[*kinds.EndpointSlice](g, []*kinds.Kind{kinds.EndpointSliceKind}, service) {
		counts.Ready, counts.Total = counts.Ready+slice.Endpoints.Ready, counts.Total+slice.Endpoints.Total
	}
	return counts
}

// Record returns what the operator last wrote in a pool's PoolUsage, which may be nothing.
func Record(g Graph, pool kinds.Object) v1alpha1.PoolUsageStatus {
	return Get[*kinds.PoolUsage](g, kinds.PoolUsageKind.Ref(pool.Namespace, pool.Name)).StatusOf(pool)
}
