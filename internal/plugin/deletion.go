package plugin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// OperatorDown says what Operator.Down rests on.
const OperatorDown = "the operator seems to be down: no replica holds its Lease"

// outcomeUnknown is the outcome of a delete whose users could not all be read.
const outcomeUnknown policy.Outcome = "Unknown"

// Deletion is what a person's background delete would do.
type Deletion struct {
	Outcome policy.Outcome `json:"outcome"`
	Message string         `json:"message"`
}

var (
	refused = Deletion{policy.Refuse, "The delete is refused, and traffic is untouched."}
	// UnknownDeletion is the prediction when a user may be hidden.
	UnknownDeletion = Deletion{outcomeUnknown, "What a delete does depends on what could not be read."}
)

// uncertain is the prediction while poolwarden itself has a fault.
func uncertain(fault string) Deletion {
	return Deletion{outcomeUnknown, "What a delete does is not certain, because " + fault}
}

// Predict says what a delete of a pool or a Service would do.
func (v *View) Predict(u graph.Usage) Deletion {
	// A pool of the old group is guarded like any other object on a path.
	if old := graph.Get[*kinds.Pool](v, u.Target.Ref); old != nil && !old.Kind.Finalized {
		return v.PredictChange(policy.Delete, old, nil)
	}
	if fault := v.Unprotected(PoolsOfUsage(v, u)...); fault != "" && !u.Target.Terminating() {
		return uncertain(fault)
	}
	return v.predict(u)
}

// PredictChange says what admission does about a change to anything else on a serving path. After is nil for a delete.
func (v *View) PredictChange(action policy.Action, before, after kinds.Node) Deletion {
	object := *before.Meta()
	rules, from := v.Policy(object)
	var pools []*kinds.Pool
	for _, ref := range graph.PoolsBehind(v, before) {
		if pool := graph.Get[*kinds.Pool](v, ref); pool != nil {
			pools = append(pools, pool)
		}
	}
	// A Gateway or a ClusterRole may have no PoolUsage near it, but the pools behind it do.
	for _, pool := range pools {
		if from == Assumed {
			rules, from = v.Policy(pool.Object)
		}
	}
	verdict := rules.Guard(policy.Change{Action: action, Object: object, Now: time.Now()}, graph.Change(v, before, after))
	switch fault := v.Unprotected(pools...); {
	case slices.ContainsFunc(pools, func(pool *kinds.Pool) bool { return IsStandIn(pool.Object) }):
		return UnknownDeletion
	case verdict.Outcome != policy.Refuse && len(verdict.Warnings) == 0:
		return Deletion{policy.Allow, "The delete goes through."}
	case verdict.Outcome != policy.Refuse:
		// The last warning only tells the reader to run why.
		return Deletion{policy.Allow, "The delete goes through. " + strings.Join(verdict.Warnings[:len(verdict.Warnings)-1], " ")}
	case v.Operator.Down:
		return Deletion{policy.Allow, "The delete goes through and cuts its traffic, because " + OperatorDown + "."}
	case v.Operator.GuardsOff:
		return Deletion{policy.Allow, "The delete goes through and cuts its traffic, because no webhook is installed to refuse it."}
	case fault != "":
		return uncertain(fault)
	default:
		return refused
	}
}

// predict asks the operator's policy, and allows for webhooks that are off or do not answer.
func (v *View) predict(u graph.Usage) Deletion {
	rules, _ := v.Policy(u.Target)
	target := u.Target
	outcome := rules.Delete(policy.DeleteRequest{}, u).Outcome
	unprotected := rules.Protection(target, u.Namespace).Mode == v1alpha1.ModeNone
	switch {
	case v.Operator.Down && target.HasFinalizer() && !v.Operator.WebhooksOff:
		return Deletion{policy.Refuse, "The delete fails, because " + OperatorDown + "."}
	case !u.InUse() && len(u.Gaps) > 0 && !unprotected:
		return UnknownDeletion
	case outcome == policy.Allow:
		return v.allowed(u)
	case target.Terminating() && outcome == policy.Hold:
		return Deletion{policy.Hold, "It is deleted already, and goes when its last user does. " + holdCost(target)}
	case outcome == policy.Hold:
		return Deletion{policy.Hold, "The delete is held: it stays Terminating until its last user goes. " + holdCost(target)}
	case !v.Operator.WebhooksOff && !v.Operator.Down:
		return refused
	case target.HasFinalizer():
		return Deletion{policy.Hold, "The delete is held, because no webhook is installed to refuse it. " + holdCost(target)}
	default:
		return Deletion{policy.Allow, "The delete goes through and cuts its traffic: it has no finalizer, and no webhook would refuse it."}
	}
}

// Despite words a delete that does not go through, when the others that are sent along with it cut the traffic anyway.
func (d Deletion) Despite(problem graph.Problem) Deletion {
	if outcome := map[policy.Outcome]string{policy.Refuse: "refused", policy.Hold: "held"}[d.Outcome]; outcome != "" {
		d.Message = fmt.Sprintf("The delete is %s, but the rest of the input goes, and that cuts its traffic. Afterwards: %s", outcome, problem.Message)
	}
	return d
}

func (v *View) allowed(u graph.Usage) Deletion {
	message := "The delete goes through."
	if u.InUse() {
		message = "The delete goes through and cuts its traffic: it is not protected."
	}
	if u.Target.Terminating() {
		message = "It is deleted already."
	}
	if u.Target.HasFinalizer() && (v.Operator.Down || u.Target.Terminating()) {
		message += " It goes when the operator removes its finalizer."
	}
	if others := OtherFinalizers(u.Target); len(others) > 0 {
		message += " It has to wait for " + strings.Join(others, ", ") + "."
	}
	return Deletion{policy.Allow, message}
}

func holdCost(target kinds.Object) string {
	if target.Kind == kinds.PoolKind {
		return "Most pickers stop serving a Terminating pool."
	}
	return "A held Service keeps its traffic, but gets no new EndpointSlice."
}

// OtherFinalizers returns the finalizers that are not poolwarden's.
func OtherFinalizers(target kinds.Object) []string {
	return slices.DeleteFunc(slices.Clone(target.Finalizers), func(finalizer string) bool { return finalizer == v1alpha1.Finalizer })
}

// RestoreCommand undoes a held delete.
func RestoreCommand(target kinds.Ref) string {
	return "kubectl poolwarden restore " + target.Arguments()
}
