package graph

import (
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// walker judges paths in one graph. Many routes share a pool, and many pools a namespace, so it remembers both.
type walker struct {
	graph      Graph
	pools      map[kinds.Ref][]Link
	namespaces map[string]*workloads
}

func newWalker(g Graph) walker { return walker{g, map[kinds.Ref][]Link{}, map[string]*workloads{}} }

// links returns the links of a path, causes before their effects.
func (w walker) links(path Path) []Link {
	if path.Route == nil {
		return w.poolLinks(path.Pool)
	}
	permission, known := grantLink(w.graph, path.Route, path.Pool)
	if !known {
		return nil
	}
	// A route that no grant permits learns nothing about the pool.
	if permission.Problem != nil {
		return []Link{permission}
	}
	attached, accepted := parentLinks(w.graph, path.Route)
	// A gateway also rejects a route whose pool or picker is missing, so its answer comes last.
	return slices.Concat(attached, []Link{permission}, w.poolLinks(path.Pool), accepted)
}

func (w walker) poolLinks(ref kinds.Ref) []Link {
	links, judged := w.pools[ref]
	if judged {
		return links
	}
	node, err := w.graph.Get(ref)
	if pool, exists := node.(*kinds.Pool); exists {
		links = slices.Concat([]Link{{Name: PoolLink}}, w.pickerLinks(pool), w.modelLinks(pool))
	} else if err == nil {
		links = []Link{{Name: PoolLink, Problem: poolNotFound(ref)}}
	}
	w.pools[ref] = links
	return links
}

func (w walker) workloadsIn(namespace string) *workloads {
	if w.namespaces[namespace] == nil {
		w.namespaces[namespace] = listWorkloads(w.graph, namespace)
	}
	return w.namespaces[namespace]
}
