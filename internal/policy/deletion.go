package policy

import (
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Outcome is what becomes of a request.
type Outcome string

// The outcomes of a request.
const (
	// Allow admits the request; after a delete, the object goes.
	Allow Outcome = "Allow"
	// Hold admits a delete; the object stays Terminating until its last user goes.
	Hold Outcome = "Hold"
	// Refuse rejects the request.
	Refuse Outcome = "Refuse"
)

// Verdict is a decision and its explanation.
type Verdict struct {
	Outcome Outcome
	// Message explains a refusal, in several lines.
	Message string
	// Warnings are one line each.
	Warnings []string
	// Excused is set if a change cuts a route, and only an exception lets it through.
	Excused bool
	// Unprotected is set if something in use is let go, and only the mode none allows that.
	Unprotected bool
	// RestsOn are the objects to read again before the verdict of a guard is given.
	RestsOn []kinds.Ref
}

// DeleteRequest is who asks for a delete, and how.
type DeleteRequest struct {
	Username string
	// Foreground and Orphan are the propagation policy; neither means background.
	Foreground, Orphan bool
}

// dropsEndpoints reports whether the delete costs a Service its EndpointSlices although a finalizer holds it.
func (r DeleteRequest) dropsEndpoints(target kinds.Object) bool {
	return target.Kind == kinds.ServiceKind && (r.Foreground || r.Orphan)
}

// automated reports whether a service account or a part of the system asks.
// k3s and OpenShift give the name system:admin to a person's kubeconfig.
func (r DeleteRequest) automated() bool {
	return strings.HasPrefix(r.Username, "system:") && r.Username != "system:admin"
}

// Delete decides what a delete does.
func (p Policy) Delete(request DeleteRequest, u graph.Usage) Verdict {
	outcome, because := p.deleteOutcome(request, u)
	verdict := Verdict{Outcome: outcome}
	switch {
	case outcome == Refuse:
		verdict.Message, verdict.Warnings = refusal(u, because), helmRecovery(u.Target, refusalInBrief(u)...)
	case outcome == Hold:
		verdict.Warnings = holdWarnings(request, u, because)
	case u.InUse():
		verdict.Warnings = unprotectedWarnings(u, because)
		verdict.Unprotected = !p.Protects(u) && teardown(request, u, false) == ""
	}
	if outcome != Refuse && u.Ungranted > 0 && u.Target.Kind == kinds.PoolKind {
		verdict.Warnings = append(verdict.Warnings, ungrantedWarning(u))
	}
	if warning := p.Protection(u.Target, u.Namespace).Warning; warning != "" && u.Managed() {
		verdict.Warnings = append(verdict.Warnings, warning)
	}
	return verdict
}

func (p Policy) deleteOutcome(request DeleteRequest, u graph.Usage) (outcome Outcome, because string) {
	mode := p.Protection(u.Target, u.Namespace).Mode
	excuse := teardown(request, u, mode == v1alpha1.ModeStrict)
	switch {
	case !u.InUse():
		return Allow, ""
	case mode == v1alpha1.ModeNone:
		return Allow, "the delete would have been refused, but its protection is none"
	case excuse != "" && u.Target.HasFinalizer():
		return Hold, excuse
	case excuse != "":
		return Allow, "it has no finalizer to hold it"
	case mode != v1alpha1.ModeHold && u.Target.Terminating():
		return Refuse, "It is Terminating already, and a foreground or orphan delete would cost it its EndpointSlices."
	case mode == v1alpha1.ModeStrict && teardown(DeleteRequest{Username: request.Username}, u, true) != "":
		// A background delete would have been held.
		return Refuse, "A foreground or orphan delete would cost it its EndpointSlices, so not even a Helm teardown may send one."
	case mode != v1alpha1.ModeHold:
		return Refuse, ""
	case u.Target.HasFinalizer():
		return Hold, "its protection is hold"
	default:
		return Refuse, "It has no finalizer to hold it yet: try again in a moment."
	}
}

// teardown says why refusing this delete would only wedge something, or returns "".
func teardown(request DeleteRequest, u graph.Usage, strict bool) string {
	target := u.Target
	uninstalled := func(route graph.User) bool {
		return sameRelease(route.Object, target) && (!strict || (route.Pin == nil && !request.dropsEndpoints(target)))
	}
	switch {
	case u.Namespace.Terminating():
		return "its namespace is being deleted"
	case target.Terminating() && !request.dropsEndpoints(target):
		return "it was deleted earlier"
	case u.Claimed() || len(u.Routes) == 0:
		return ""
	case every(u.Routes, func(route graph.User) bool { return route.Leftover }):
		// The garbage collector is a moment behind, and Helm does not retry.
		return "what generated its routes has been deleted"
	case target.Kind == kinds.ServiceKind && every(u.Routes, uninstalled):
		// Helm deletes Services before routes, and does not retry.
		return "its routes are in the same Helm release"
	case request.automated() && every(u.Routes, func(route graph.User) bool { return sameController(route.Object, target) }):
		// An owner such as KServe deletes the route last, and stops at the first error.
		return "its routes have the same owner"
	default:
		return ""
	}
}

func sameRelease(a, b kinds.Object) bool {
	return a.Release != nil && b.Release != nil && *a.Release == *b.Release
}

func sameController(a, b kinds.Object) bool {
	return a.Controller != nil && b.Controller != nil && a.Controller.UID == b.Controller.UID
}

// every passes over the routes that are going anyway.
func every(routes []graph.User, holds func(graph.User) bool) bool {
	return !slices.ContainsFunc(routes, func(route graph.User) bool { return !route.Leftover && !holds(route) })
}

// Witness returns a part of the usage that is enough by itself to refuse the
// delete: one pin, export or route. Confirming it is cheaper than listing every user.
func (p Policy) Witness(request DeleteRequest, u graph.Usage) (graph.Usage, bool) {
	refuses := func(u graph.Usage) bool {
		outcome, _ := p.deleteOutcome(request, u)
		return outcome == Refuse
	}
	if !refuses(u) {
		return graph.Usage{}, false
	}
	witness := graph.Usage{Target: u.Target, Namespace: u.Namespace, Pools: u.Pools}
	switch {
	case len(u.Pinned) > 0:
		witness.Pinned = u.Pinned[:1]
	case len(u.Exported) > 0:
		witness.Exported = u.Exported[:1]
	default:
		for i := range u.Routes {
			if witness.Routes = u.Routes[i : i+1]; refuses(witness) {
				break
			}
		}
	}
	return witness, refuses(witness)
}
