package graph

import (
	"fmt"
	"slices"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// References returns what is wrong with the references that a route or a pool makes, judged as new ones.
func References(g Graph, node kinds.Node) []Problem {
	var found []*Problem
	switch node := node.(type) {
	case *kinds.Route:
		for _, miss := range node.NearMisses {
			found = append(found, NearMiss(miss))
		}
		for _, backend := range node.Backends {
			found = append(found, newBackendProblem(g, node, backend.Ref))
		}
	case *kinds.Pool:
		if picker := Picker(g, node); picker != nil && picker.Terminating() {
			found = append(found, takesNoReferences(picker.Ref, v1alpha1.ReasonPickerTerminating))
		} else {
			found = append(found, UnresolvedPicker(g, node))
		}
	}
	var problems []Problem
	for _, problem := range found {
		if problem != nil {
			problems = append(problems, *problem)
		}
	}
	return problems
}

func newBackendProblem(g Graph, route *kinds.Route, backend kinds.Ref) *Problem {
	permission, known := grantLink(g, route, backend)
	if backend.Kind == kinds.ServiceKind {
		service := Get[*kinds.Service](g, backend)
		if known && permission.Problem == nil && service != nil && service.Terminating() && service.Role == v1alpha1.RolePicker {
			return takesNoReferences(backend, v1alpha1.ReasonPickerTerminating)
		}
		return nil
	}
	// The grant comes first, so that the answer does not tell a stranger what exists in that namespace.
	if !known || permission.Problem != nil {
		return permission.Problem
	}
	node, err := g.Get(backend)
	pool, _ := node.(*kinds.Pool)
	switch {
	case err != nil:
		return nil
	case pool == nil && backend.Kind == kinds.OldPoolKind:
		return oldPoolNotFound(backend)
	case pool == nil:
		return poolNotFound(backend)
	case pool.Terminating() && pool.Kind.Finalized:
		return takesNoReferences(backend, v1alpha1.ReasonPoolTerminating)
	}
	if picker := Picker(g, pool); picker != nil && picker.Terminating() {
		return newProblem(v1alpha1.ReasonPickerTerminating, backend, fmt.Sprintf("The picker of %s, %s, is being deleted.", backend, picker), undoDelete(picker.Ref))
	}
	return nil
}

// grantLink is a route's permission to name a backend. It is not known if the grants cannot be read.
func grantLink(g Graph, route *kinds.Route, backend kinds.Ref) (_ Link, known bool) {
	link := Link{Name: GrantLink}
	if route.Namespace == backend.Namespace {
		return link, true
	}
	grants, err := List[*kinds.Grant](g, kinds.GrantKind, backend.Namespace)
	if grant, permitted := kinds.Permitted(route.Ref, backend, grants); permitted {
		link.HeldBy = grant.Ref
		return link, true
	} else if err != nil {
		return link, false
	}
	link.Problem = newProblem(v1alpha1.ReasonNotGranted, backend, fmt.Sprintf("No ReferenceGrant permits the reference to %s.", backend),
		fmt.Sprintf("Create one in namespace %s, from %s in namespace %s, to %s (group %s).",
			backend.Namespace, route.Kind, route.Namespace, backend.Kind.Name, backend.Kind.Group)).absent()
	return link, true
}

// NearMiss gives the corrected text of a reference that was meant for a pool.
func NearMiss(miss kinds.NearMiss) *Problem {
	return misspelled(miss.Pool, fmt.Sprintf("has group %q and kind %q, so it does not name a pool.", miss.Group, miss.Kind))
}

// oldPoolNotFound is only a suspicion, because KServe creates a route's old pool along with it.
func oldPoolNotFound(old kinds.Ref) *Problem {
	problem := misspelled(kinds.PoolKind.Ref(old.Namespace, old.Name), fmt.Sprintf("is in the old group %s, where no such pool was found.", old.Kind.Group))
	problem.Suspicion = true
	return problem
}

func misspelled(pool kinds.Ref, how string) *Problem {
	name := text.OneLine(pool.Name)
	return newProblem(v1alpha1.ReasonNearMiss, pool, fmt.Sprintf("The backend %q %s", name, how),
		fmt.Sprintf("Write {group: %s, kind: %s, name: %s}.", pool.Kind.Group, pool.Kind, name))
}

// UnresolvedPicker says why a pool's picker reference does not resolve. It returns nil if it does, or if that is not known.
func UnresolvedPicker(g Graph, pool *kinds.Pool) *Problem {
	if pool.Picker == nil {
		return nil
	}
	named := kinds.ServiceKind.Ref(pool.Namespace, pool.Picker.Name)
	if owner := kinds.ReservedFor(named); owner != "" && pool.Picker.Kind == named.Kind.Name {
		return newProblem(v1alpha1.ReasonUnsupportedPicker, pool.Ref, fmt.Sprintf("The picker %s is %s.", named, owner), "Name a Service that selects the picker's Pods.")
	}
	ref, isService := pool.PickerService()
	if !isService {
		return newProblem(v1alpha1.ReasonUnsupportedPicker, pool.Ref,
			fmt.Sprintf("The picker %s %s/%s (group %q) is of an unsupported kind.", pool.Picker.Kind, pool.Namespace, pool.Picker.Name, pool.Picker.Group),
			`Name a Service in endpointPickerRef: {group: "", kind: Service}.`)
	}
	node, err := g.Get(ref)
	switch service, _ := node.(*kinds.Service); {
	case err != nil:
		return nil
	case service == nil:
		return newProblem(v1alpha1.ReasonPickerNotFound, ref, fmt.Sprintf("The picker %s does not exist.", ref), createOrCheck(ref)).absent()
	case service.ExternalName:
		return newProblem(v1alpha1.ReasonPickerExternalName, ref, fmt.Sprintf("The picker %s is of type ExternalName, which gateways must not use.", ref),
			"Name a Service that selects the picker's Pods.")
	case !slices.Contains(service.Ports, pool.Picker.Port):
		return newProblem(v1alpha1.ReasonPickerPortNotFound, ref, fmt.Sprintf("The picker %s has no port %d.", ref, pool.Picker.Port),
			"Set endpointPickerRef.port.number to a port from: kubectl get "+ref.Arguments())
	default:
		return nil
	}
}

func poolNotFound(pool kinds.Ref) *Problem {
	return newProblem(v1alpha1.ReasonPoolNotFound, pool, fmt.Sprintf("%s does not exist.", pool), createOrCheck(pool)).absent()
}

func takesNoReferences(target kinds.Ref, reason string) *Problem {
	problem := newProblem(reason, target, fmt.Sprintf("%s is being deleted, and takes no new references.", target), undoDelete(target))
	problem.Closed = true
	return problem
}

func createOrCheck(missing kinds.Ref) string {
	return "Create it, or check the name against: " + missing.Siblings()
}

func undoDelete(target kinds.Ref) string {
	if !target.Kind.Finalized {
		return "Create it again once it has gone."
	}
	return "To undo that delete: kubectl poolwarden restore " + target.Arguments()
}
