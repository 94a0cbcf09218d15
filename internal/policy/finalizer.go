package policy

import (
	"fmt"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// WantedMetadata returns the finalizer and the role label that the target should carry.
func (p Policy) WantedMetadata(u graph.Usage) kinds.ManagedMetadata {
	wanted := kinds.ManagedMetadata{Finalizer: p.Protects(u), Role: u.Target.Role}
	if u.Target.Terminating() {
		// The API server adds no finalizer to a terminating object.
		wanted.Finalizer = p.Holds(u)
	}
	switch {
	case u.Target.Kind != kinds.ServiceKind:
	case wanted.Role == v1alpha1.RoleShadow: // That label is not this controller's to change.
	case len(u.Pools) > 0:
		wanted.Role = v1alpha1.RolePicker
	case wanted.Role == v1alpha1.RolePicker:
		wanted.Role = ""
	}
	return wanted
}

// MetadataDue reports whether the target lacks what it should carry, or carries what it should not.
func (p Policy) MetadataDue(u graph.Usage) bool {
	return p.WantedMetadata(u) != u.Target.ManagedMetadata()
}

// RemovalDue reports whether the target has the finalizer and should not.
func (p Policy) RemovalDue(u graph.Usage) bool {
	return u.Target.HasFinalizer() && !p.WantedMetadata(u).Finalizer
}

// FinalizerReason says, for the log, why the target should or should not have the finalizer.
func (p Policy) FinalizerReason(u graph.Usage) string {
	if !u.Managed() {
		return "no pool names it as its picker"
	}
	// The mode makes no difference here, and the usage may lack the namespace that sets it.
	if u.Target.Terminating() && !u.InUse() {
		return InUse(u).Message
	}
	return fmt.Sprintf("its mode is %s: %s", p.Protection(u.Target, u.Namespace).Mode, InUse(u).Message)
}

// Holds reports whether the target has been deleted and poolwarden keeps it.
func (p Policy) Holds(u graph.Usage) bool {
	return u.Target.Terminating() && u.Target.HasFinalizer() && p.Protects(u) && u.InUse()
}

// Releases reports whether the target has been deleted and its finalizer is due to go.
func (p Policy) Releases(u graph.Usage) bool {
	return u.Target.Terminating() && u.Target.HasFinalizer() && !p.Holds(u)
}

// DropFinalizer judges an update that removes the finalizer. The usage is that
// of the object as updated, so setting none in the same update lets it through.
func (p Policy) DropFinalizer(u graph.Usage) (putBack bool, warnings []string) {
	if !p.Protects(u) || !u.InUse() {
		return false, nil
	}
	return true, append(FinalizerKept(u.Target.Ref, "it is in use"), usedBy(u)...)
}
