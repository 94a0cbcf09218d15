package graph

import (
	"cmp"
	"reflect"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Apply puts nodes from manifests. As in a cluster, that keeps what a manifest does not
// say, and undoes no delete. A workload that is new, changed or woken is taken to become ready.
func (o *Overlay) Apply(nodes ...kinds.Node) *Overlay {
	for _, node := range nodes {
		meta := node.Meta()
		live := Meta(o.Graph, meta.Ref)
		meta.UID, meta.DeletedAt, meta.Finalizers, meta.Role = live.UID, live.DeletedAt, live.Finalizers, cmp.Or(meta.Role, live.Role)
		if workload, ok := node.(*kinds.Workload); ok {
			workload.Ready = workload.Replicas
			if old := Get[*kinds.Workload](o.Graph, meta.Ref); old != nil && old.Replicas > 0 && reflect.DeepEqual(old.Template, workload.Template) {
				workload.Ready = min(old.Ready, workload.Replicas)
			}
		}
		o.Put(node)
	}
	return o
}

// Observe has the graph go by a pool's endpoints and its picker's, which show
// Pods that belong to no workload. The pool's are nil if they were not counted.
func (o *Overlay) Observe(pool *kinds.Pool, endpoints *v1alpha1.EndpointCounts) *Overlay {
	observed := *pool
	observed.Observed = endpoints
	if picker := Picker(o, pool); picker != nil {
		service := *picker
		service.Observed = new(ServiceEndpoints(o, picker.Ref))
		o.Put(&service)
	}
	return o.Put(&observed)
}

// Change lays one request over a graph, which may not have the object's latest version yet. After is nil for a delete.
func Change(g Graph, before, after kinds.Node) *Overlay {
	now := Over(g).Put(before)
	if after == nil {
		return Over(now).Remove(before.Meta().Ref)
	}
	// The edit of a route changes nothing behind its pools, so what the operator has recorded of their endpoints still holds.
	if route, ok := after.(*kinds.Route); ok {
		for _, path := range PathsOf(route) {
			if pool := Get[*kinds.Pool](g, path.Pool); pool != nil && pool.Kind == kinds.PoolKind {
				now.Observe(pool, new(Record(g, pool.Object).Endpoints))
			}
		}
	}
	return Over(now).Put(after)
}
