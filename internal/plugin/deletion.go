package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

const operatorDownText = "the operator seems to be down: no replica holds its Lease"

// outcomeUnknown is the outcome of a delete whose users could not all be read.
const outcomeUnknown policy.Outcome = "Unknown"

// deletion is what a person's background delete would do.
type deletion struct {
	Outcome policy.Outcome `json:"outcome"`
	Message string         `json:"message"`
}

// predict asks the operator's policy, and allows for webhooks that are off or do not answer.
func (p *picture) predict(u policy.Usage) deletion {
	rules, _ := p.policyFor(u.Target)
	target := u.Target
	outcome := rules.Delete(policy.DeleteRequest{}, u).Outcome
	unprotected := rules.Protection(target, u.Namespace).Mode == v1alpha1.ModeNone
	switch {
	case p.operator.down && target.HasFinalizer() && !p.operator.webhooksOff:
		return deletion{policy.Refuse, "The delete fails, because " + operatorDownText + "."}
	case !u.InUse() && len(p.hiding(u)) > 0 && !unprotected:
		return deletion{outcomeUnknown, "What a delete does depends on what could not be read."}
	case outcome == policy.Allow:
		return p.allowed(u)
	case target.Terminating() && outcome == policy.Hold:
		return deletion{policy.Hold, "It is deleted already, and goes when its last user does. " + holdCost(target)}
	case outcome == policy.Hold:
		return deletion{policy.Hold, "The delete is held: it stays Terminating until its last user goes. " + holdCost(target)}
	case !p.operator.webhooksOff && !p.operator.down:
		return deletion{policy.Refuse, "The delete is refused, and traffic is untouched."}
	case target.HasFinalizer():
		return deletion{policy.Hold, "The delete is held, because no webhook is installed to refuse it. " + holdCost(target)}
	default:
		return deletion{policy.Allow, "The delete goes through and cuts its traffic: it has no finalizer, and no webhook would refuse it."}
	}
}

func (p *picture) allowed(u policy.Usage) deletion {
	message := "The delete goes through."
	if u.InUse() {
		message = "The delete goes through and cuts its traffic: it is not protected."
	}
	if u.Target.Terminating() {
		message = "It is deleted already."
	}
	if u.Target.HasFinalizer() && (p.operator.down || u.Target.Terminating()) {
		message += " It goes when the operator removes its finalizer."
	}
	if others := otherFinalizers(u.Target); len(others) > 0 {
		message += " It has to wait for " + strings.Join(others, ", ") + "."
	}
	return deletion{policy.Allow, message}
}

func holdCost(target refs.Target) string {
	if target.Kind == refs.KindPool {
		return "Most pickers stop serving a Terminating pool."
	}
	return "A held Service keeps its traffic, but gets no new EndpointSlice."
}

// releaseCommand removes poolwarden's finalizer, and fails rather than remove another.
func releaseCommand(target refs.Target) string {
	path := fmt.Sprintf("/metadata/finalizers/%d", slices.Index(target.Finalizers, v1alpha1.Finalizer))
	return fmt.Sprintf(`kubectl patch %s --type=json -p '[{"op":"test","path":%q,"value":%q},{"op":"remove","path":%[2]q}]'`,
		target.Arguments(), path, v1alpha1.Finalizer)
}
