package plugin

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// Summary is what status and why both say about a pool or a Service.
type Summary struct {
	kinds.Ref

	// InUse is Unknown if no user was seen and one could be hidden.
	InUse  metav1.ConditionStatus `json:"inUse"`
	Routes []User                 `json:"routes,omitempty"`
	Claims []Claim                `json:"claims,omitempty"`
	// Unreadable is what could hide a user.
	Unreadable Gaps `json:"unreadable,omitempty"`
	// Skipped are optional kinds of route that may not be read, and are taken to hold no user.
	Skipped Gaps `json:"skipped,omitempty"`
	// Recorded is what could not be read either, and has been made up for from PoolUsages.
	Recorded Gaps `json:"fromPoolUsage,omitempty"`

	// Mode is empty for a Service that is no pool's picker.
	Mode        v1alpha1.Mode `json:"mode,omitempty"`
	ModeSource  ModeSource    `json:"modeSource,omitempty"`
	ModeWarning string        `json:"modeWarning,omitempty"`
	Finalizer   bool          `json:"finalizer"`
	Blocked     *Blocked      `json:"blocked,omitempty"`
}

// User is a route that counts.
type User struct {
	kinds.Ref

	// Via is the pool through which the route uses a Service.
	Via        string `json:"via,omitempty"`
	Grant      string `json:"grant,omitempty"`
	ZeroWeight bool   `json:"zeroWeight,omitempty"`
}

// Claim is a user that cannot be seen from here.
type Claim struct {
	Pool string `json:"pool"`
	// Reason is Pinned or Exported.
	Reason string `json:"reason"`
	// Note is the text of a pin.
	Note string `json:"note,omitempty"`
}

// Blocked is a delete that has not gone through.
type Blocked struct {
	Reason  string      `json:"reason"`
	Since   metav1.Time `json:"since"`
	Message string      `json:"message"`
}

// Reasons for blocked, besides those of the DeletionBlocked condition.
const (
	reasonAwaitingRelease = "AwaitingRelease"
	reasonOtherFinalizers = "OtherFinalizers"
)

// SummaryOfUsers words the users of an object, and nothing else about it.
func SummaryOfUsers(u Usage) Summary {
	return Summary{
		Ref: u.Target.Ref, InUse: policy.InUse(u.Usage).Status, Finalizer: u.Target.HasFinalizer(), Routes: RoutesOf(u.Usage), Claims: ClaimsOf(u.Usage),
		Unreadable: GapsOf(u.Gaps...), Skipped: GapsOf(u.Skipped...), Recorded: u.Recorded,
	}
}

// Summarize words the usage of a pool or a Service.
func (v *View) Summarize(usage Usage) Summary {
	s, u := SummaryOfUsers(usage), usage.Usage
	rules, from := v.Policy(u.Target)
	if u.Managed() {
		protection := rules.Protection(u.Target, u.Namespace)
		s.Mode, s.ModeSource, s.ModeWarning = protection.Mode, from, protection.Warning
	}
	s.Blocked = v.blocked(rules, u)
	return s
}

// RoutesOf returns the routes of a usage, for a report.
func RoutesOf(u graph.Usage) []User {
	var users []User
	for _, route := range u.Routes {
		entry := User{Ref: route.Ref, ZeroWeight: route.ZeroWeight}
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

// ClaimsOf returns the pins and exports of a usage, for a report.
func ClaimsOf(u graph.Usage) []Claim {
	var claims []Claim
	for _, pool := range u.Pinned {
		claims = append(claims, Claim{Pool: pool.Name, Reason: v1alpha1.ReasonPinned, Note: *pool.Pin})
	}
	for _, pool := range u.Exported {
		claims = append(claims, Claim{Pool: pool.Name, Reason: v1alpha1.ReasonExported})
	}
	return claims
}

func (c Claim) String() string {
	if c.Reason == v1alpha1.ReasonPinned {
		return fmt.Sprintf("the pin on pool %s (%.200q)", c.Pool, c.Note)
	}
	return fmt.Sprintf("the export of pool %s to other clusters", c.Pool)
}

func (v *View) blocked(rules policy.Policy, u graph.Usage) *Blocked {
	target := u.Target
	switch {
	case !target.Terminating():
		return v.refusal(rules, u)
	case !target.HasFinalizer():
		return &Blocked{reasonOtherFinalizers, *target.DeletedAt, "Deleted, and kept by " + strings.Join(target.Finalizers, ", ") + "."}
	// The operator may see a user that the caller cannot.
	case rules.Holds(u), len(u.Gaps) > 0 && rules.Protection(target, u.Namespace).Mode != v1alpha1.ModeNone:
		return &Blocked{v1alpha1.ReasonHeld, *target.DeletedAt, "Deleted, and held until its last user goes."}
	default:
		return &Blocked{reasonAwaitingRelease, *target.DeletedAt, "Deleted, and no longer held, but the operator has not removed its finalizer."}
	}
}

// refusal returns the operator's note of a recent refusal, the one fact that only status has.
func (v *View) refusal(rules policy.Policy, u graph.Usage) *Blocked {
	recorded := graph.Record(v, u.Target).Conditions
	if service := graph.Get[*kinds.Service](v, u.Target.Ref); service != nil {
		recorded = service.Conditions
	}
	if condition := rules.DeletionBlocked(u, recorded, time.Now()); condition.Status == metav1.ConditionTrue {
		return &Blocked{condition.Reason, condition.LastTransitionTime, condition.Message}
	}
	return nil
}
