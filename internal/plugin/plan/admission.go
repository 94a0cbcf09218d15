package plan

import (
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// refusal is a step of the change that admission would refuse.
type refusal struct {
	Object kinds.Ref `json:"object"`
	// Step is apply or delete.
	Step    string `json:"step"`
	Message string `json:"message"`
}

// refusals takes the steps as a person would who applies first and then prunes. A step that is refused changes nothing.
func (c change) refusals(before *plugin.View, after *graph.Overlay, r *report) (refused []refusal) {
	// A guard refuses only what cuts a path, and to ask it about each object of a large change takes long.
	cuts := len(r.Introduced) > 0
	now := after
	if len(c.pruned) > 0 {
		now = graph.Over(before).Apply(nodesOf(c.next.Entries)...)
	}
	for _, entry := range c.next.Entries {
		old, _ := before.Get(entry.Ref)
		if message := refusedApply(before.Over(now), old, entry.Node, cuts, r.offline); message != "" {
			refused = append(refused, refusal{entry.Ref, "apply", message})
		}
	}
	for _, entry := range c.pruned {
		if message := refusedDelete(before.Over(now), entry.Ref, cuts); message != "" {
			refused = append(refused, refusal{entry.Ref, "delete", message})
		} else {
			now.Remove(entry.Ref)
		}
	}
	return refused
}

func refusedApply(view *plugin.View, old, next kinds.Node, cuts, offline bool) string {
	if workload, isWorkload := next.(*kinds.Workload); isWorkload {
		was, _ := old.(*kinds.Workload)
		if cuts && was != nil && was.Replicas > 0 && workload.Replicas == 0 && view.PredictChange(policy.ScaleToZero, was, workload).Outcome == policy.Refuse {
			return "It would be scaled to 0, and is the last server of a path whose protection is strict."
		}
	} else if !offline { // Nothing in a manifest is being deleted.
		for _, problem := range (policy.WriteRequest{Object: next, Old: old}).NewReferences(view) {
			if problem.Closed {
				return problem.Message
			}
		}
	}
	return ""
}

func refusedDelete(view *plugin.View, ref kinds.Ref, cuts bool) string {
	switch node, _ := view.Get(ref); {
	case node == nil:
	case ref.Kind.Finalized:
		if u := graph.Users(view, *node.Meta()); u.InUse() && view.Predict(u).Outcome == policy.Refuse {
			return policy.InUse(u).Message
		}
	case ref == kinds.PoolKind.CRD():
		rules, _ := view.Policy(*node.Meta())
		if !view.Operator.WebhooksOff && rules.DeleteCRD(*node.Meta(), graph.UsersOfEveryPool(view)).Outcome == policy.Refuse {
			return "It takes along pools that are in use."
		}
	case (cuts || node.Meta().Pin != nil) && ref.Kind.Guard.OnDelete != "" && view.PredictChange(policy.Delete, node, nil).Outcome == policy.Refuse:
		return "It is on a serving path, and its protection is strict."
	}
	return ""
}
