package policy

import (
	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// Marks are what poolwarden puts in an object's metadata.
type Marks struct {
	Finalizer bool
	// Role is a Service's role label, or empty.
	Role string
}

// Marks returns what the target should carry.
func (p Policy) Marks(u Usage) Marks {
	marks := Marks{Finalizer: p.Protects(u), Role: u.Target.Role}
	if u.Target.Terminating() {
		// The API server adds no finalizer to a terminating object.
		marks.Finalizer = p.Holds(u)
	}
	switch {
	case marks.Role == v1alpha1.RoleShadow: // stays one, even if a pool names it as its picker
	case len(u.Pools) > 0:
		marks.Role = v1alpha1.RolePicker
	case marks.Role == v1alpha1.RolePicker:
		marks.Role = ""
	}
	return marks
}

// Holds reports whether the target has been deleted and poolwarden keeps it.
func (p Policy) Holds(u Usage) bool {
	return u.Target.Terminating() && u.Target.HasFinalizer() && p.Protects(u) && u.InUse()
}

// Releases reports whether the target has been deleted and its finalizer is due to go.
func (p Policy) Releases(u Usage) bool {
	return u.Target.Terminating() && u.Target.HasFinalizer() && !p.Holds(u)
}

// DropFinalizer judges an update that removes the finalizer. The usage is that
// of the object as updated, so setting none in the same update lets it through.
func (p Policy) DropFinalizer(u Usage) (putBack bool, warnings []string) {
	if !p.Protects(u) || !u.InUse() {
		return false, nil
	}
	return true, append(FinalizerKept(u.Target.Ref, "it is in use"), usedBy(u)...)
}
