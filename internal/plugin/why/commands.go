package why

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/policy"
)

type commands struct {
	// Unblock has one command for each user.
	Unblock []string `json:"unblock,omitempty"`
	// Retire takes an idle pool down with all that only it needs, in this order.
	Retire []string `json:"retire,omitempty"`
	// Notes has what to know before running one of those, by its command.
	Notes     map[string]string `json:"notes,omitempty"`
	Unprotect string            `json:"unprotect,omitempty"`
	Restore   string            `json:"restore,omitempty"`
	// Release is the way out while the operator is down.
	Release string `json:"release,omitempty"`
}

func commandsFor(view *plugin.View, u plugin.Usage, s plugin.Summary) commands {
	c := commands{Notes: map[string]string{}}
	c.Unblock = c.list(unblock(u.Usage))
	if pool := graph.Get[*kinds.Pool](view, u.Target.Ref); pool != nil && u.Idle() && len(u.Recorded) == 0 && !pool.Terminating() {
		c.Retire = c.list(append(unblock(u.Usage), retirement(view, pool)...))
	}
	if s.InUse != metav1.ConditionFalse && u.Managed() && s.Mode != v1alpha1.ModeNone {
		c.Unprotect = policy.UnprotectCommand(u.Target.Ref)
	}
	if u.Target.HasFinalizer() && !plugin.IsStandIn(u.Target) {
		c.Release = releaseCommand(u.Target)
		if u.Target.Terminating() && !u.Namespace.Terminating() {
			c.Restore = plugin.RestoreCommand(u.Target.Ref)
		}
	}
	return c
}

// unblock advises no delete of a route that the caller cannot read, since it may lead elsewhere too.
func unblock(u graph.Usage) []policy.Step {
	var unseen []policy.Step
	u.Routes = slices.DeleteFunc(slices.Clone(u.Routes), func(route graph.User) bool {
		if plugin.IsStandIn(route.Object) {
			unseen = append(unseen, policy.Step{Note: "Ask whoever owns this route to take the pool out of it.", Command: "kubectl edit " + route.Arguments()})
		}
		return plugin.IsStandIn(route.Object)
	})
	return append(policy.Unblock(u), unseen...)
}

// list returns the commands of some steps, and keeps their notes.
func (c commands) list(steps []policy.Step) (list []string) {
	for _, step := range steps {
		if list = append(list, step.Command); step.Note != "" {
			c.Notes[step.Command] = step.Note
		}
	}
	return list
}

// lines returns commands with their notes, to paste into a shell.
func (c commands) lines(list []string) (lines []string) {
	for _, command := range list {
		lines = append(lines, policy.Step{Note: c.Notes[command], Command: command}.Lines()...)
	}
	return lines
}

// releaseCommand removes poolwarden's finalizer, and fails rather than remove another.
func releaseCommand(target kinds.Object) string {
	path := fmt.Sprintf("/metadata/finalizers/%d", slices.Index(target.Finalizers, v1alpha1.Finalizer))
	return fmt.Sprintf(`kubectl patch %s --type=json -p '[{"op":"test","path":%q,"value":%q},{"op":"remove","path":%[2]q}]'`,
		target.Arguments(), path, v1alpha1.Finalizer)
}
