package graph

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Memory is a Graph of the nodes that were put in it, and takes those to be all
// that there are. The zero value is empty. It is not safe for concurrent use.
type Memory struct {
	nodes map[kinds.Ref]kinds.Node
	index map[indexKey]sets.Set[kinds.Node]
}

// indexKey finds the nodes of one kind that have an edge to a target, or that are in a namespace.
type indexKey struct {
	kind      *kinds.Kind
	target    kinds.Ref
	namespace string
}

func indexKeys(node kinds.Node) []indexKey {
	meta := node.Meta()
	keys := []indexKey{{kind: meta.Kind}, {kind: meta.Kind, namespace: meta.Namespace}}
	for _, edge := range node.Edges() {
		keys = append(keys, indexKey{kind: meta.Kind, target: edge})
	}
	return keys
}

// Put adds nodes, or replaces those of the same name.
func (m *Memory) Put(nodes ...kinds.Node) {
	if m.nodes == nil {
		m.nodes, m.index = map[kinds.Ref]kinds.Node{}, map[indexKey]sets.Set[kinds.Node]{}
	}
	for _, node := range nodes {
		ref := node.Meta().Ref
		m.Remove(ref)
		m.nodes[ref] = node
		for _, key := range indexKeys(node) {
			if m.index[key] == nil {
				m.index[key] = sets.New[kinds.Node]()
			}
			m.index[key].Insert(node)
		}
	}
}

// Remove takes a node out, if it is there.
func (m *Memory) Remove(ref kinds.Ref) {
	if old := m.nodes[ref]; old != nil {
		delete(m.nodes, ref)
		for _, key := range indexKeys(old) {
			m.index[key].Delete(old)
		}
	}
}

// Get implements Graph.
func (m *Memory) Get(ref kinds.Ref) (kinds.Node, error) { return m.nodes[ref], nil }

// Need implements Graph.
func (m *Memory) Need(Source) error { return nil }

// List implements Graph.
func (m *Memory) List(source Source) []kinds.Node {
	return m.index[indexKey{kind: source.Kind, namespace: source.Namespace}].UnsortedList()
}

// Linked implements Graph.
func (m *Memory) Linked(kind *kinds.Kind, targets ...kinds.Ref) []kinds.Node {
	found := sets.New[kinds.Node]()
	for _, target := range targets {
		maps.Copy(found, m.index[indexKey{kind: kind, target: target}])
	}
	return found.UnsortedList()
}
