package graph

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Overlay is a Graph with a change laid over it. The graph below stays as it is.
type Overlay struct {
	Graph

	put Memory
	// changed has all that was put or removed, and removed only the latter.
	changed, removed sets.Set[kinds.Ref]
	// rolled are the workloads whose Pods the change replaces.
	rolled sets.Set[kinds.Ref]
	// lostKinds are those whose CRD was removed.
	lostKinds sets.Set[*kinds.Kind]
	// removesScope is set once a Namespace or a CRD is removed. Until then, no list has to be searched for their objects.
	removesScope bool
}

// Over returns an overlay that changes nothing yet.
func Over(g Graph) *Overlay {
	return &Overlay{Graph: g, changed: sets.New[kinds.Ref](), removed: sets.New[kinds.Ref](), rolled: sets.New[kinds.Ref](), lostKinds: sets.New[*kinds.Kind]()}
}

// Put adds nodes, or replaces those of the same name.
func (o *Overlay) Put(nodes ...kinds.Node) *Overlay {
	o.put.Put(nodes...)
	for _, node := range nodes {
		o.changed.Insert(node.Meta().Ref)
		o.removed.Delete(node.Meta().Ref)
		if workload, ok := node.(*kinds.Workload); ok {
			if old := Get[*kinds.Workload](o.Graph, workload.Ref); workload.Replicas == 0 || (old != nil && !reflect.DeepEqual(old.Template, workload.Template)) {
				o.rolled.Insert(workload.Ref)
			}
		}
	}
	return o
}

// Remove deletes objects. A Namespace or a CRD takes its objects along, a workload its Pods, and an owner its pools and routes.
func (o *Overlay) Remove(refs ...kinds.Ref) *Overlay {
	var dependents []kinds.Ref
	for _, ref := range refs {
		dependents = append(dependents, o.dependents(ref)...)
	}
	refs = slices.Concat(refs, dependents)
	o.changed.Insert(refs...)
	o.removed.Insert(refs...)
	for _, ref := range refs {
		o.put.Remove(ref)
		o.removesScope = o.removesScope || ref.Kind.ClusterScoped
		if ref.Kind == kinds.CRDKind {
			o.lostKinds.Insert(kinds.Where(func(kind *kinds.Kind) bool { return kind.CRD() == ref })...)
		}
	}
	return o
}

// dependents returns the pools and routes that the garbage collector deletes after an object.
// Only custom kinds are followed, and not one that gets the finalizer: it may be held, and they then stay.
func (o *Overlay) dependents(ref kinds.Ref) []kinds.Ref {
	if ref.Kind.Finalized || ref.Kind.BuiltIn {
		return nil
	}
	owner := Meta(o.Graph, ref)
	if owner.UID == "" || owner.Orphaning {
		return nil
	}
	return refsOf(Linked[kinds.Node](o.Graph, append(kinds.Referrers(), kinds.Pools()...), kinds.OwnerEdge(ref.Namespace, owner.UID)))
}

// Removes reports whether the change takes an object away: by name, with its namespace or with its CRD.
func (o *Overlay) Removes(ref kinds.Ref) bool {
	return o.removed.Has(ref) || o.removed.Has(kinds.NamespaceKind.Ref("", ref.Namespace)) || o.lostKinds.Has(ref.Kind)
}

// Get implements Graph.
func (o *Overlay) Get(ref kinds.Ref) (kinds.Node, error) {
	switch {
	case o.Removes(ref):
		return nil, nil
	case o.changed.Has(ref):
		return o.put.Get(ref)
	default:
		return o.Graph.Get(ref)
	}
}

// List implements Graph.
func (o *Overlay) List(source Source) []kinds.Node {
	return o.merge(o.Graph.List(source), o.put.List(source))
}

// Linked implements Graph.
func (o *Overlay) Linked(kind *kinds.Kind, targets ...kinds.Ref) []kinds.Node {
	return o.merge(o.Graph.Linked(kind, targets...), o.put.Linked(kind, targets...))
}

func (o *Overlay) merge(below, put []kinds.Node) []kinds.Node {
	if len(o.changed) == 0 {
		return below
	}
	below = slices.DeleteFunc(below, func(node kinds.Node) bool {
		workload, _ := node.(*kinds.Workload)
		return o.changed.Has(node.Meta().Ref) || (workload != nil && workload.Parent.Kind != nil && (o.rolled.Has(workload.Parent) || o.Removes(workload.Parent)))
	})
	if below = append(below, put...); !o.removesScope {
		return below
	}
	return slices.DeleteFunc(below, func(node kinds.Node) bool { return o.Removes(node.Meta().Ref) })
}
