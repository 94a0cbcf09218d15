package plugin

import (
	"slices"
	"strings"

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

// Predict asks the operator's policy, and allows for webhooks that are off or do not answer.
func (v *View) Predict(u graph.Usage) Deletion {
	rules, _ := v.Policy(u.Target)
	target := u.Target
	outcome := rules.Delete(policy.DeleteRequest{}, u).Outcome
	unprotected := rules.Protection(target, u.Namespace).Mode == v1alpha1.ModeNone
	switch {
	case v.Operator.Down && target.HasFinalizer() && !v.Operator.WebhooksOff:
		return Deletion{policy.Refuse, "The delete fails, because " + OperatorDown + "."}
	case !u.InUse() && len(u.Gaps) > 0 && !unprotected:
		return Deletion{outcomeUnknown, "What a delete does depends on what could not be read."}
	case outcome == policy.Allow:
		return v.allowed(u)
	case target.Terminating() && outcome == policy.Hold:
		return Deletion{policy.Hold, "It is deleted already, and goes when its last user does. " + holdCost(target)}
	case outcome == policy.Hold:
		return Deletion{policy.Hold, "The delete is held: it stays Terminating until its last user goes. " + holdCost(target)}
	case !v.Operator.WebhooksOff && !v.Operator.Down:
		return Deletion{policy.Refuse, "The delete is refused, and traffic is untouched."}
	case target.HasFinalizer():
		return Deletion{policy.Hold, "The delete is held, because no webhook is installed to refuse it. " + holdCost(target)}
	default:
		return Deletion{policy.Allow, "The delete goes through and cuts its traffic: it has no finalizer, and no webhook would refuse it."}
	}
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
