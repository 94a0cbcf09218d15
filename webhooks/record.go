package webhooks

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

// auditKey is the audit annotation that holds an entry's reason. The API server puts the webhook's name before it.
const auditKey = "record"

// entry is something that the record keeps: a refusal, or a way in which one was avoided.
type entry struct {
	about kinds.Object
	// reason is that of the Event, or empty if there is nothing to keep.
	reason, message string
	// inUse is set for the refused delete of a pool or a Service in use, which also shows in DeletionBlocked.
	inUse bool
}

// entryFor returns the entry for a verdict. Because says why a refusal was one.
func entryFor(review admission.Request, about kinds.Object, action policy.Action, verdict policy.Verdict, because string) entry {
	e, asker := entry{about: about}, text.OneLine(review.UserInfo.Username)
	switch warnings := strings.Join(verdict.Warnings, " "); {
	case verdict.Outcome == policy.Refuse:
		e.reason, e.message = events.DeletionRefused, fmt.Sprintf("It was not %s for %s, because %s.", action, asker, because)
	case verdict.Unprotected:
		e.reason, e.message = events.DeletionUnprotected, strings.TrimSpace(fmt.Sprintf("It was %s by %s while in use, which only the mode none allowed. %s", action, asker, warnings))
	case verdict.Excused:
		e.reason, e.message = events.PathCut, fmt.Sprintf("It was %s by %s. %s", action, asker, warnings)
	}
	return e
}

// respondOnRecord answers with a verdict, and leaves an Event, a log line, a count and an audit annotation. A dry run leaves none.
func (h *Handlers) respondOnRecord(ctx context.Context, review admission.Request, verdict policy.Verdict, e entry) admission.Response {
	response := respond(ctx, verdict)
	if e.reason == "" || ptr.Deref(review.DryRun, false) {
		return response
	}
	response.AuditAnnotations = map[string]string{auditKey: e.reason}
	log.FromContext(ctx).Info("For the record", "reason", e.reason, "about", e.about.String(), "user", review.UserInfo.Username)
	if e.reason == events.DeletionRefused {
		h.Metrics.Refused(e.about.Ref)
	} else {
		h.Metrics.Overridden(e.about.Kind, e.reason)
	}
	if e.inUse {
		h.Refusals.Note(e.about, review.UserInfo.Username)
	} else {
		h.Events.Warning(e.about, e.reason, e.message)
	}
	return response
}

// recordMode admits every change to a mode annotation, and records one that lowers the mode of something in use.
func (h *Handlers) recordMode(ctx context.Context, review admission.Request) (admission.Response, error) {
	kind, err := kindOf(review, (*kinds.Kind).TakesMode)
	if err != nil {
		return admission.Response{}, err
	}
	before, err := decodeNode(kind, "oldObject", review.OldObject)
	if err != nil {
		return admission.Response{}, err
	}
	after, err := decodeNode(kind, "object", review.Object)
	if err != nil {
		return admission.Response{}, err
	}
	e := entry{about: *before.Meta()}
	if from, to, lowered := h.Policy.Lowered(h.Cache, before, *after.Meta()); lowered {
		e.reason = events.ProtectionLowered
		e.message = fmt.Sprintf("Its mode was lowered from %s to %s by %s, while in use.", from, to, text.OneLine(review.UserInfo.Username))
	}
	return h.respondOnRecord(ctx, review, policy.Verdict{Outcome: policy.Allow}, e), nil
}
