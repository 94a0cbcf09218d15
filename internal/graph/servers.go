package graph

import (
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// workloads is what a graph knows to run in one namespace.
type workloads struct {
	// all has the workloads that no other owns, and the Pods that belong to none of those.
	all []*kinds.Workload
	// pods are the other Pods, by their workload.
	pods map[kinds.Ref][]*kinds.Workload
	// known is set if to find nothing here means that there is nothing, and podsKnown if Pods were searched too.
	known, podsKnown bool
	// byLabel is built once many selectors have been tried, which a single request never does.
	byLabel  map[kinds.Labels][]*kinds.Workload
	searches int
}

func listWorkloads(g Graph, namespace string) *workloads {
	w := &workloads{known: true, podsKnown: g.Need(Source{kinds.PodKind, namespace}) == nil, pods: map[kinds.Ref][]*kinds.Workload{}}
	for _, kind := range append(kinds.Workloads(), kinds.PodKind) {
		// Few people may read an extension's kind, and its Pods say nearly as much.
		if kind != kinds.PodKind && g.Need(Source{kind, namespace}) != nil && (kind.BuiltIn || !w.podsKnown) {
			w.known = false
		}
		for _, node := range g.List(Source{kind, namespace}) {
			switch workload := node.(*kinds.Workload); {
			case workload.Terminating(), kind == kinds.PodKind && workload.Replicas == 0:
			case workload.Parent.Kind == nil || Get[kinds.Node](g, workload.Parent) == nil:
				w.all = append(w.all, workload)
			case kind == kinds.PodKind:
				w.pods[workload.Parent] = append(w.pods[workload.Parent], workload)
			}
		}
	}
	return w
}

// Server is a workload that a selector picks, or a Pod that belongs to no known workload.
type Server struct {
	*kinds.Workload

	// Pods are those of its Pods that the selector picks, if Pods are known.
	Pods []*kinds.Workload
}

func (w *workloads) selected(selector kinds.Labels) []Server {
	var servers []Server
	for _, workload := range w.candidates(selector) {
		server := Server{Workload: workload}
		if len(w.pods) > 0 {
			server.Pods = slices.DeleteFunc(slices.Clone(w.pods[workload.Ref]), func(pod *kinds.Workload) bool { return !pod.Matches(selector) })
		}
		if len(server.Pods) > 0 || workload.Matches(selector) {
			slices.SortFunc(server.Pods, func(a, b *kinds.Workload) int { return kinds.Compare(a.Ref, b.Ref) })
			servers = append(servers, server)
		}
	}
	slices.SortFunc(servers, func(a, b Server) int { return kinds.Compare(a.Ref, b.Ref) })
	return servers
}

// candidates returns no fewer workloads than a selector picks.
func (w *workloads) candidates(selector kinds.Labels) []*kinds.Workload {
	const searchesWithoutIndex = 8
	if w.searches++; w.searches <= searchesWithoutIndex {
		return w.all
	}
	if w.byLabel == nil {
		w.index()
	}
	fewest := w.all
	for label := range selector.Each() {
		if having := w.byLabel[label]; len(having) < len(fewest) && !label.SetByController() {
			fewest = having
		}
	}
	return fewest
}

func (w *workloads) index() {
	w.byLabel = map[kinds.Labels][]*kinds.Workload{}
	for _, workload := range w.all {
		sets := []kinds.Labels{workload.Labels, workload.WorkerLabels}
		for _, pod := range w.pods[workload.Ref] {
			sets = append(sets, pod.Labels)
		}
		for _, labels := range sets {
			for label := range labels.Each() {
				if having := w.byLabel[label]; len(having) == 0 || having[len(having)-1] != workload {
					w.byLabel[label] = append(having, workload)
				}
			}
		}
	}
}

// running returns what the servers run: their Pods where those are known, and else their templates.
func running(servers []Server) []*kinds.Workload {
	var instances []*kinds.Workload
	for _, server := range servers {
		if len(server.Pods) > 0 {
			instances = append(instances, server.Pods...)
		} else if server.Replicas > 0 {
			instances = append(instances, server.Workload)
		}
	}
	return instances
}
