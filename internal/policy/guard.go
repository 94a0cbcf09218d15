package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// helmTeardownWindow is how long after its picker Service the rest of a Helm release may follow.
const helmTeardownWindow = 5 * time.Minute

// Action is what a request does to an object on a serving path.
type Action string

// The actions, worded to follow "was not".
const (
	Delete      Action = "deleted"
	ScaleToZero Action = "scaled to 0"
	Edit        Action = "edited"
)

// Change is a request to change an object that may be on a serving path.
type Change struct {
	DeleteRequest

	Action Action
	// Object is as it was before the request.
	Object kinds.Object
	// Subresource is set if the request goes through the scale subresource.
	Subresource bool
	// Undo says how to get the old values back after an edit.
	Undo func() string
	Now  time.Time
}

// orphansPods reports whether the request deletes a workload and leaves its Pods running.
func (c Change) orphansPods() bool { return c.Orphan && c.Object.Kind.Guard.Scalable }

// cut is a path that counts, and that a change harms.
type cut struct {
	graph.Effect

	// firm is set if the change takes a working link from requests that need it. Other cuts only ever draw a warning.
	firm bool
}

// Guard decides a change by the paths that it would cut. The change is laid over the graph as it is now.
func (p Policy) Guard(change Change, after *graph.Overlay) Verdict {
	g, object := after.Graph, change.Object
	if object.Terminating() || namespaceOf(g, object).Terminating() || (change.Subresource && change.automated()) {
		return Verdict{Outcome: Allow}
	}
	effects := graph.Impact(after)
	cuts := cutsOf(g, change, effects)
	verdict := Verdict{Outcome: Allow}
	if change.Action != Edit {
		verdict.RestsOn = survivors(g, object.Kind, effects.Holders)
	}
	if len(cuts) == 0 {
		return verdict
	}

	var because string
	for _, c := range cuts {
		if !c.firm || change.Action == Edit {
			continue
		}
		mode, excuse := p.guardMode(g, object, c.Pool), excuseFor(g, change, c)
		switch {
		case mode != v1alpha1.ModeStrict:
			because = cmp.Or(because, fmt.Sprintf("It is admitted because its protection is %s, and not strict.", mode))
			verdict.Unprotected = verdict.Unprotected || (mode == v1alpha1.ModeNone && excuse == "")
		case excuse == "":
			return Verdict{Outcome: Refuse, Message: pathRefusal(change, cuts), Warnings: helmRecovery(object, cutSummary(change, cuts, "was refused, since it would cut")), RestsOn: witnesses(g, change, c)}
		default:
			because, verdict.Excused = "It is admitted because "+excuse+".", true
		}
	}
	verdict.Warnings = pathWarnings(change, cuts, because)
	// The cache may still show a route that was deleted a moment ago, as it is in any orderly teardown.
	verdict.RestsOn = append(verdict.RestsOn, witnesses(g, change, cuts[0])...)
	return verdict
}

func namespaceOf(g graph.Graph, object kinds.Object) kinds.Object {
	return graph.Meta(g, kinds.NamespaceKind.Ref("", object.Namespace))
}

// cutsOf keeps the effects on paths that count: a route's, or that of a pool that is pinned or exported. The firm ones come first.
func cutsOf(g graph.Graph, change Change, effects graph.Effects) []cut {
	var firm, soft []cut
	add := func(effect graph.Effect, worked bool) {
		needed := effect.Needed() || (effect.Route != nil && effect.Link == "" && pinned(g, effect.Route))
		if effect.Route == nil {
			pool := graph.Meta(g, effect.Pool)
			needed = (pool.Pin != nil || pool.Exported()) && !namespaceOf(g, pool).Terminating()
		}
		// To add a backend with weight 0 while its servers start is how a switch begins, so such an edit draws no warning.
		if needed && worked {
			firm = append(firm, cut{effect, true})
		} else if needed || (effect.Route != nil && change.Action != Edit) {
			soft = append(soft, cut{effect, false})
		}
	}
	for _, effect := range effects.Introduced {
		// To delete a part of a link that is broken already is how repairs begin. Only the last workload is worth a word.
		if effect.Held || change.Action == Edit || change.Object.Kind.Guard.Scalable {
			add(effect, effect.Held)
		}
	}
	for _, path := range effects.Removed {
		// To remove a route, by itself, with its owner or with its namespace, is how one says that a model is retired.
		retired := path.Route != nil && !pinned(g, path.Route) && change.Object.Kind != kinds.CRDKind
		if !retired || change.Object.Kind == kinds.NamespaceKind {
			add(graph.Effect{Path: path}, !retired)
		}
	}
	return append(firm, soft...)
}

func pinned(g graph.Graph, route *kinds.Route) bool {
	return route.Pin != nil && !namespaceOf(g, route.Object).Terminating()
}

// guardMode returns the mode in force for cutting one pool. What is shared
// between namespaces inherits nothing, so that no tenant's annotation can pin it.
func (p Policy) guardMode(g graph.Graph, object kinds.Object, pool kinds.Ref) v1alpha1.Mode {
	inherits := object.Kind == kinds.CRDKind || (object.Kind.Guard.InheritsMode && object.Namespace == pool.Namespace)
	if from := graph.Meta(g, pool); inherits && object.Protection == nil && from.Kind != nil {
		object = from
	}
	return p.Protection(object, namespaceOf(g, object)).Mode
}

// excuseFor says why a cut is admitted even in strict, or returns "".
func excuseFor(g graph.Graph, change Change, c cut) string {
	object := change.Object
	switch {
	case object.Namespace == metav1.NamespaceSystem:
		// No such request reaches the webhook, so the plugin must not predict a refusal.
		return "the guards leave kube-system alone"
	case change.orphansPods():
		return "its Pods keep running"
	case change.automated() && change.Action == ScaleToZero:
		return "a service account asks, as an autoscaler does"
	case change.automated() && object.Controller != nil:
		return "a service account asks, and the object has a controlling owner"
	case c.Route != nil && graph.Leftover(g, c.Route):
		return "what generated its routes has been deleted"
	case change.Action != Delete || c.Route == nil || pinned(g, c.Route) || !sameRelease(object, c.Route.Object):
		return ""
	}
	// Helm deletes Services first, so a held picker Service is the one sign of an uninstall that admission can see.
	picker := pickerOf(g, c.Pool)
	if !sameRelease(object, picker) || (picker.Terminating() && change.Now.Sub(picker.DeletedAt.Time) < helmTeardownWindow) {
		return "its routes are in the same Helm release"
	}
	return ""
}

func pickerOf(g graph.Graph, ref kinds.Ref) kinds.Object {
	if pool := graph.Get[*kinds.Pool](g, ref); pool != nil {
		if picker := graph.Picker(g, pool); picker != nil {
			return picker.Object
		}
	}
	return kinds.Object{}
}

// survivors returns the holders that can stand in for an object of a kind. A request is let through because they stay.
func survivors(g graph.Graph, kind *kinds.Kind, holders []kinds.Ref) (refs []kinds.Ref) {
	isParent := func(k *kinds.Kind) bool { return k == kinds.GatewayKind || k == kinds.ListenerSetKind }
	for _, holder := range holders {
		if isParent(kind) && isParent(holder.Kind) {
			// A ListenerSet serves only while its Gateway stays too.
			if gateway, known := graph.GatewayOf(g, holder); known {
				refs = append(refs, holder, gateway)
			}
		} else if holder.Kind == kind || (holder.Kind.Guard.Scalable && kind.Guard.Scalable) {
			refs = append(refs, holder)
		}
	}
	return refs
}

// witnesses returns the few objects that are enough to show that a cut is real.
func witnesses(g graph.Graph, change Change, c cut) []kinds.Ref {
	object := change.Object
	refs := []kinds.Ref{object.Ref, c.Subject(), c.Pool, c.HeldBy, namespaceOf(g, object).Ref}
	if c.Route != nil {
		if generator, generated := c.Route.Generator(); generated {
			refs = append(refs, generator)
		}
	}
	if object.Release != nil {
		refs = append(refs, pickerOf(g, c.Pool).Ref)
	}
	// A request brings its object along, unless it goes through a subresource.
	return slices.DeleteFunc(refs, func(ref kinds.Ref) bool { return ref.Kind == nil || (ref == object.Ref && !change.Subresource) })
}
