package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Policy holds the settings that decisions depend on.
type Policy struct {
	// DefaultMode applies where neither an object nor its namespace has one.
	DefaultMode v1alpha1.Mode
	// OperatorNamespace is never protected, so that it can be deleted.
	OperatorNamespace string
	// EnforceReferences turns warnings about references into refusals.
	EnforceReferences bool
}

// Protection is the mode in force for an object.
type Protection struct {
	Mode v1alpha1.Mode
	// Warning is set if the annotation that chose the mode has an unknown value.
	Warning string
}

// modes has every mode, the weakest first.
var modes = []v1alpha1.Mode{v1alpha1.ModeNone, v1alpha1.ModeHold, v1alpha1.ModeRefuse, v1alpha1.ModeStrict}

// ParseMode reads a mode, whatever its letter case and the spaces around it.
// An unknown value counts as refuse.
func ParseMode(value string) (mode v1alpha1.Mode, known bool) {
	if mode := v1alpha1.Mode(strings.ToLower(strings.TrimSpace(value))); slices.Contains(modes, mode) {
		return mode, true
	}
	return v1alpha1.ModeRefuse, false
}

// Protection takes the mode from the object, else its namespace, else the default.
func (p Policy) Protection(target kinds.Object, namespace kinds.Object) Protection {
	switch {
	case target.Namespace == p.OperatorNamespace && target.Namespace != "":
		return Protection{Mode: v1alpha1.ModeNone}
	case target.Protection != nil:
		return annotated(*target.Protection, target.String())
	case namespace.Protection != nil:
		return annotated(*namespace.Protection, "namespace "+target.Namespace)
	default:
		return Protection{Mode: p.DefaultMode}
	}
}

// Exempt reports whether the object alone shows that it is not protected. That
// takes no other read, so it is a way out when reads fail.
func (p Policy) Exempt(target kinds.Object) bool {
	unknownNamespace := kinds.Object{Protection: new(string(v1alpha1.ModeRefuse))}
	return p.Protection(target, unknownNamespace).Mode == v1alpha1.ModeNone
}

func annotated(value, where string) Protection {
	mode, known := ParseMode(value)
	if known {
		return Protection{Mode: mode}
	}
	return Protection{Mode: mode, Warning: fmt.Sprintf("%s=%s on %s is not strict, refuse, hold or none, and counts as refuse.",
		v1alpha1.ProtectionAnnotation, text.Quote(value), where)}
}

// Protects reports whether the target is managed and its mode is not none.
func (p Policy) Protects(u graph.Usage) bool {
	return u.Managed() && p.Protection(u.Target, u.Namespace).Mode != v1alpha1.ModeNone
}
