package faults

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// refusesCut says that, while the webhook answers, no single delete takes the last
// workload, Gateway or grant from a site's route, outside the listed exceptions.
func (s safety) refusesCut(past timeline, c change) *violation {
	since, isSite := s.guardedSince[c.key.Namespace]
	if !isSite || !c.deletes() {
		return nil
	}
	deletes := s.deletesBehind(past, c)
	if len(deletes) == 0 || slices.ContainsFunc(deletes, func(r request) bool { return r.excused(c) }) {
		return nil
	}
	from := slices.MinFunc(deletes, func(a, b request) int { return cmp.Compare(a.sent, b.sent) }).sent
	// If the object is the last throughout, no other delete has a share in the cut.
	var cut []path
	lastThroughout := past.since(from).always(func(w *world) bool {
		object := w.objects[c.resource][c.key]
		if object == nil {
			return false
		}
		cut = w.strictCuts(w.paths(), c.resource, object)
		return len(cut) > 0
	})
	// A CRD that comes or goes makes the operator fill its caches anew, and the site has not stood for a while in those.
	if !lastThroughout || !past.since(since)[1:].always(func(w *world) bool { return w.change.resource != crds }) {
		return nil
	}
	return &violation{"cut", fmt.Sprintf("the delete was admitted, but since revision %d it was all that held %v", from, cut)}
}

// excused reports whether a DELETE may cut a route even in strict.
func (r request) excused(c change) bool {
	return !r.guarded || r.unjudged || r.orphaning && slices.Contains(workloadKinds, c.resource) || r.bySystem && metav1.GetControllerOf(c.before) != nil
}

// refusesOnlyOnAPath says that no stale cache refuses a delete in a namespace that no path runs through.
// Finer mistakes are allowed until the caches have caught up, and checkVerdicts looks for those afterwards.
func (s safety) refusesOnlyOnAPath(worlds timeline) error {
	for r := range s.inContext(worlds, func(r request) bool { return r.refusedAsCut }) {
		namespace := namespaceOf(r.target)
		if r.window.always(func(w *world) bool { return !w.mayBeOnAPath(namespace) }) {
			return &violation{"needless refusal", fmt.Sprintf("%T %s was refused, but no path ran through its namespace from revision %d to %d\n%s",
				r.target, client.ObjectKeyFromObject(r.target), r.sent, r.answered, r.past.trace(namespace))}
		}
	}
	return nil
}

// mayBeOnAPath reports whether a namespace has a pinned or exported pool, or any route names a pool or a Gateway there.
func (w *world) mayBeOnAPath(namespace string) bool {
	for _, kind := range routeKinds {
		for _, route := range w.objects[kind] {
			named := parentsOf(route)
			for _, ref := range neededBy(route) {
				named = append(named, keyOf(route, ref))
			}
			if slices.ContainsFunc(named, func(key client.ObjectKey) bool { return key.Namespace == namespace }) {
				return true
			}
		}
	}
	return slices.ContainsFunc(w.paths(), func(p path) bool { return p.pool.Namespace == namespace })
}
