package faults

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

const (
	// otherFinalizer and otherGateway belong to other controllers, which the test plays.
	otherFinalizer = "example.com/other"
	otherGateway   = "other-gateway"

	helmRelease   = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"
)

// violation is a history's breach of a named property.
type violation struct{ property, detail string }

func (v *violation) Error() string { return v.property + ": " + v.detail }

// request is a PUT or a DELETE of the test's.
type request struct {
	uid types.UID
	// sent includes every write acknowledged before the request left, and answered includes its own.
	sent, answered int64
	// version is the resourceVersion that a PUT replaces. It is empty for a DELETE.
	version string
	// forced is a PUT that sets the mode none as it drops the finalizer.
	forced bool
	// finishing is an accepted PUT that left a terminating object without finalizers.
	finishing bool
	// guarded says that the webhooks that fail open were there to answer.
	guarded bool
	// bySystem is a DELETE by a service account, and orphaning one that leaves the dependents.
	bySystem, orphaning bool
	// refused is a DELETE that was turned down because the object is in use, and refusedAsCut a request that was because it would cut a route.
	refused, refusedAsCut bool
	// scaling is an update that takes a workload to 0 replicas, which is the only one that may be refused as a cut.
	scaling bool
	// unjudged is a request that was admitted with the warning that its effect could not be told.
	unjudged bool
}

// safety judges a history by its timeline and the requests that shaped it.
type safety struct {
	webhooks bool
	requests []request
	// operatorLocks are the versions from which the operator took the last finalizer.
	operatorLocks []string
	// guardedSince has the revision from which each site was seen to be guarded.
	guardedSince map[string]int64
}

func (s safety) check(worlds timeline) error {
	for i := 1; i < len(worlds); i++ {
		c := worlds[i].change
		var rules []func(timeline, change) *violation
		switch {
		case c.before == nil:
		case c.resource == pools || c.resource == services:
			rules = append(rules, s.keepsFinalizer, s.refusesDelete, s.leavesOthersAlone)
		case slices.Contains(linkKinds, c.resource):
			rules = append(rules, s.refusesCut)
		}
		for _, rule := range rules {
			if v := rule(worlds[:i], c); v != nil {
				v.detail = fmt.Sprintf("revision %d, %s %s: %s\n%s", worlds[i].revision, c.resource, c.key, v.detail, worlds[:i+1].trace(c.key.Namespace))
				return v
			}
		}
	}
	return cmp.Or(s.refusesOnlyWhatIsUsed(worlds), s.refusesOnlyOnAPath(worlds))
}

// keepsFinalizer is the guarantee. The finalizer stays while a claim stands that
// is older than the delete or, on a live object, than the version that loses it.
func (s safety) keepsFinalizer(past timeline, c change) *violation {
	if !carries(c.before, v1alpha1.Finalizer) || carries(c.after, v1alpha1.Finalizer) {
		return nil
	}
	from := revisionOf(c.before)
	put, byTest := s.putBehind(c)
	switch {
	case byTest && (put.forced || !put.guarded):
		return nil
	case terminating(c.before):
		from = past.deletedAt(c.before)
	case byTest:
		from = put.sent
	case c.after == nil:
		return nil // a DELETE that read the object before it had the finalizer
	}
	released, window := s.released(past, c), past.since(from)
	claims := window.standing(released)
	if len(claims) == 0 || !window.always(func(w *world) bool { return w.mode(released) != v1alpha1.ModeNone }) {
		return nil
	}
	return &violation{"early release", fmt.Sprintf("the finalizer went, but %v stood since revision %d", claims, from)}
}

// refusesDelete says that in strict and refuse nothing in use gets a deletion
// timestamp, outside the teardowns that a refusal would wedge.
func (s safety) refusesDelete(past timeline, c change) *violation {
	if !s.webhooks || !c.deletes() {
		return nil
	}
	from, bySystem := past[len(past)-1].revision, false
	for _, r := range s.deletesBehind(past, c) {
		from, bySystem = min(from, r.sent), bySystem || r.bySystem
	}
	window := past.since(from)
	if !window.always(func(w *world) bool {
		object := w.objects[c.resource][c.key]
		return carries(object, v1alpha1.Finalizer) && slices.Contains([]v1alpha1.Mode{v1alpha1.ModeStrict, v1alpha1.ModeRefuse}, w.mode(object)) && !w.closing(namespaces, c.key.Namespace)
	}) {
		return nil
	}
	for _, standing := range window.standing(c.before) {
		if window.always(func(w *world) bool { return !w.tornDownTogether(c, standing, bySystem) }) {
			return &violation{"missed refusal", fmt.Sprintf("the delete was admitted, but %v stood since revision %d", standing, from)}
		}
	}
	return nil
}

// deletes reports whether a write removes a live object, or gives it a deletion timestamp.
func (c change) deletes() bool {
	return !terminating(c.before) && (c.after == nil || terminating(c.after))
}

// deletesBehind returns the test's DELETEs that were under way, any of which may have made a change.
// With none, it was the namespace's, the CRD's or the garbage collector's.
func (s safety) deletesBehind(past timeline, c change) (found []request) {
	for _, r := range s.requests {
		if r.uid == c.before.GetUID() && r.version == "" && !r.refused && !r.refusedAsCut && r.answered > past[len(past)-1].revision {
			found = append(found, r)
		}
	}
	return found
}

func (w *world) tornDownTogether(c change, user claim, bySystem bool) bool {
	target, route := w.objects[c.resource][c.key], w.objects[resource(strings.ToLower(user.by)+"s")][user.key]
	if route == nil {
		return false // a pin or an export
	}
	release := target.GetAnnotations()[helmRelease]
	if c.resource == services && release != "" && release == route.GetAnnotations()[helmRelease] &&
		target.GetAnnotations()[helmNamespace] == route.GetAnnotations()[helmNamespace] {
		return true
	}
	owner, routeOwner := metav1.GetControllerOf(target), metav1.GetControllerOf(route)
	return bySystem && owner != nil && routeOwner != nil && owner.UID == routeOwner.UID
}

// leavesOthersAlone says that only the test changes the finalizer and the status entry of the controllers that it plays.
func (s safety) leavesOthersAlone(_ timeline, c change) *violation {
	if _, byTest := s.putBehind(c); byTest || c.after == nil && !terminating(c.before) {
		return nil
	}
	if carries(c.before, otherFinalizer) != carries(c.after, otherFinalizer) {
		return &violation{"lost update", "another controller's finalizer was dropped or brought back"}
	}
	if c.after != nil && hasParent(c.before, otherGateway) != hasParent(c.after, otherGateway) {
		return &violation{"lost update", "another controller's status entry was dropped or brought back"}
	}
	return nil
}

// refusesOnlyWhatIsUsed is the other direction of admission: a stale cache must
// not refuse. Reads of several kinds that overlap a change may, so those are let off.
func (s safety) refusesOnlyWhatIsUsed(worlds timeline) error {
	for r := range s.inContext(worlds, func(r request) bool { return r.refused }) {
		window, target := r.window, r.target
		if r.orphaning && window[0].ownsRoute(target) {
			continue
		}
		undisturbed := window[1:].always(func(w *world) bool {
			return slices.Contains([]resource{services, gateways, deployments, statefulSets}, w.change.resource) || !w.change.bearsOn(target.GetNamespace())
		})
		if undisturbed && (len(window.standing(target)) == 0 || window.always(func(w *world) bool { return w.admitsDelete(r.uid) })) {
			return &violation{"wrong refusal", fmt.Sprintf("%s was not in use, or in a mode that admits the delete, from revision %d to %d\n%s",
				client.ObjectKeyFromObject(target), r.sent, r.answered, r.past.trace(target.GetNamespace()))}
		}
	}
	return nil
}

// requestInContext is a request with the object as it was sent, the worlds up to its answer, and those of them that it spans.
type requestInContext struct {
	request

	target       client.Object
	past, window timeline
}

// inContext yields the chosen requests whose object existed when they were sent.
func (s safety) inContext(worlds timeline, chosen func(request) bool) iter.Seq[requestInContext] {
	return func(yield func(requestInContext) bool) {
		for _, r := range s.requests {
			if !chosen(r) {
				continue
			}
			past := worlds.until(r.answered)
			window := past.since(r.sent)
			if target := window[0].find(r.uid); target != nil && !yield(requestInContext{r, target, past, window}) {
				return
			}
		}
	}
}

// admitsDelete reports whether an object's mode lets a delete through while it is in use.
func (w *world) admitsDelete(uid types.UID) bool {
	target := w.find(uid)
	if target == nil {
		return false
	}
	mode := w.mode(target)
	return mode == v1alpha1.ModeNone || mode == v1alpha1.ModeHold && carries(target, v1alpha1.Finalizer)
}

// bearsOn reports whether a write can matter to the protection of something in a namespace.
func (c change) bearsOn(namespace string) bool {
	switch c.resource {
	case poolUsages, pods, podSlices:
		return false
	case crds:
		return true
	case namespaces:
		return c.key.Name == namespace
	default:
		return c.key.Namespace == namespace || slices.ContainsFunc(slices.Concat(backendsOf(c.before), backendsOf(c.after)),
			func(ref gatewayv1.BackendObjectReference) bool {
				return string(ptr.Deref(ref.Namespace, "")) == namespace
			})
	}
}

func (w *world) ownsRoute(owner client.Object) bool {
	var routes []client.Object
	for _, kind := range routeKinds {
		routes = append(routes, in[client.Object](w, kind, owner.GetNamespace())...)
	}
	return slices.ContainsFunc(routes, func(route client.Object) bool { return metav1.IsControlledBy(route, owner) })
}

func (w *world) find(uid types.UID) client.Object {
	for _, r := range append([]resource{pools, services, namespaces}, linkKinds...) {
		for _, object := range w.objects[r] {
			if object.GetUID() == uid {
				return object
			}
		}
	}
	return nil
}

// putBehind returns the PUT of the test's that may have made a change.
func (s safety) putBehind(c change) (put request, found bool) {
	for _, r := range s.requests {
		made := r.version == c.before.GetResourceVersion() || r.finishing && c.after == nil
		if r.uid == c.before.GetUID() && made && (!found || r.forced || !r.guarded) {
			put, found = r, true
		}
	}
	return put, found
}

// deletedAt returns the revision at which an object got its deletion timestamp.
func (t timeline) deletedAt(object client.Object) int64 {
	for _, w := range t {
		if after := w.change.after; after != nil && after.GetUID() == object.GetUID() && terminating(after) {
			return w.revision
		}
	}
	return t[0].revision
}

func revisionOf(object client.Object) int64 {
	revision, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64) // the journal wrote it
	return revision
}

func hasParent(object client.Object, name string) bool {
	pool, ok := object.(*inferencev1.InferencePool)
	return ok && slices.ContainsFunc(pool.Status.Parents, func(p inferencev1.ParentStatus) bool { return string(p.ParentRef.Name) == name })
}
