package plugin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// object is a refs.Ref in a report.
type object struct {
	Kind      refs.Kind `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
}

func (o object) ref() refs.Ref { return refs.Ref(o) }

func (o object) String() string {
	if o.Namespace == "" {
		return string(o.Kind) + " " + o.Name
	}
	return o.ref().String()
}

// summary is what status and why both say about a pool or a Service.
type summary struct {
	object

	// InUse is Unknown if no user was seen and one could be hidden.
	InUse  metav1.ConditionStatus `json:"inUse"`
	Routes []user                 `json:"routes,omitempty"`
	Claims []claim                `json:"claims,omitempty"`
	// Unreadable is what could hide a user.
	Unreadable []gap `json:"unreadable,omitempty"`

	// Mode is empty for a Service that is no pool's picker.
	Mode        v1alpha1.Mode `json:"mode,omitempty"`
	ModeSource  modeSource    `json:"modeSource,omitempty"`
	ModeWarning string        `json:"modeWarning,omitempty"`
	Finalizer   bool          `json:"finalizer"`
	Blocked     *blocked      `json:"blocked,omitempty"`
}

// user is a route that counts.
type user struct {
	object

	// Via is the pool through which the route uses a Service.
	Via        string `json:"via,omitempty"`
	Grant      string `json:"grant,omitempty"`
	ZeroWeight bool   `json:"zeroWeight,omitempty"`
}

// claim is a user that cannot be seen from here.
type claim struct {
	Pool string `json:"pool"`
	// Reason is Pinned or Exported.
	Reason string `json:"reason"`
	// Note is the text of a pin.
	Note string `json:"note,omitempty"`
}

// blocked is a delete that has not gone through.
type blocked struct {
	Reason  string      `json:"reason"`
	Since   metav1.Time `json:"since"`
	Message string      `json:"message"`
}

// Reasons for blocked, besides those of the DeletionBlocked condition.
const (
	reasonAwaitingRelease = "AwaitingRelease"
	reasonOtherFinalizers = "OtherFinalizers"
)

func (p *picture) summarize(u policy.Usage) summary {
	s := summary{
		object: object(u.Target.Ref), InUse: metav1.ConditionFalse, Finalizer: u.Target.HasFinalizer(),
		Routes: usersOf(u), Claims: claimsOf(u), Unreadable: p.hiding(u),
	}
	if u.InUse() {
		s.InUse = metav1.ConditionTrue
	} else if len(s.Unreadable) > 0 {
		s.InUse = metav1.ConditionUnknown
	}
	rules, from := p.policyFor(u.Target)
	if u.Managed() {
		protection := rules.Protection(u.Target, u.Namespace)
		s.Mode, s.ModeSource, s.ModeWarning = protection.Mode, from, protection.Warning
	}
	s.Blocked = p.blocked(rules, u, s.InUse)
	return s
}

func usersOf(u policy.Usage) []user {
	var users []user
	for _, route := range u.Routes {
		entry := user{object: object(route.Ref), ZeroWeight: route.ZeroWeight}
		if route.Via != u.Target.Ref {
			entry.Via = route.Via.Name
		}
		if route.Grant != nil {
			entry.Grant = route.Grant.Name
		}
		users = append(users, entry)
	}
	return users
}

func claimsOf(u policy.Usage) []claim {
	var claims []claim
	for _, pool := range u.Pinned {
		claims = append(claims, claim{Pool: pool.Name, Reason: v1alpha1.ReasonPinned, Note: *pool.Pin})
	}
	for _, pool := range u.Exported {
		claims = append(claims, claim{Pool: pool.Name, Reason: v1alpha1.ReasonExported})
	}
	return claims
}

func (c claim) String() string {
	if c.Reason == v1alpha1.ReasonPinned {
		return fmt.Sprintf("the pin on pool %s (%.200q)", c.Pool, c.Note)
	}
	return fmt.Sprintf("the export of pool %s to other clusters", c.Pool)
}

func (p *picture) blocked(rules policy.Policy, u policy.Usage, inUse metav1.ConditionStatus) *blocked {
	target := u.Target
	switch {
	case !target.Terminating():
		return p.refusal(rules, u)
	case !target.HasFinalizer():
		return &blocked{reasonOtherFinalizers, *target.DeletedAt, "Deleted, and kept by " + strings.Join(target.Finalizers, ", ") + "."}
	// Not rules.Protects: a Service whose pools are unreadable only seems to be no picker.
	case inUse != metav1.ConditionFalse && rules.Protection(target, u.Namespace).Mode != v1alpha1.ModeNone:
		return &blocked{v1alpha1.ReasonHeld, *target.DeletedAt, "Deleted, and held until its last user goes."}
	default:
		return &blocked{reasonAwaitingRelease, *target.DeletedAt, "Deleted, and no longer held, but the operator has not removed its finalizer."}
	}
}

// refusal returns the operator's note of a recent refusal, the one fact that only status has.
func (p *picture) refusal(rules policy.Policy, u policy.Usage) *blocked {
	recorded := p.recordOf(u.Target).Conditions
	if service := p.Service(u.Target.Ref); service != nil {
		recorded = service.Conditions
	}
	if condition := rules.DeletionBlocked(u, recorded, time.Now()); condition.Status == metav1.ConditionTrue {
		return &blocked{condition.Reason, condition.LastTransitionTime, condition.Message}
	}
	return nil
}

func otherFinalizers(target refs.Target) []string {
	return slices.DeleteFunc(slices.Clone(target.Finalizers), func(finalizer string) bool { return finalizer == v1alpha1.Finalizer })
}
