package faults

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// put creates an object, or updates the one that is there.
func (r *run) put(ctx context.Context, at place, change func(client.Object)) error {
	object, found := r.fetch(ctx, at)
	change(object)
	if found {
		return r.update(ctx, object, func(ctx context.Context) error { return r.person.Update(ctx, object) })
	}
	return r.send(ctx, object, request{}, func(ctx context.Context) error { return r.person.Create(ctx, object) })
}

// fetch reads an object. If there is none, or no API server, it returns one with only its name.
func (r *run) fetch(ctx context.Context, at place) (_ client.Object, found bool) {
	object := r.object(at)
	return object, r.person.Get(ctx, client.ObjectKeyFromObject(object), object) == nil
}

func (r *run) edit(ctx context.Context, at place, change func(client.Object)) error {
	object, found := r.fetch(ctx, at)
	if !found {
		return nil
	}
	change(object)
	return r.update(ctx, object, func(ctx context.Context) error { return r.person.Update(ctx, object) })
}

func (r *run) update(ctx context.Context, object client.Object, write func(context.Context) error) error {
	forced := object.GetAnnotations()[v1alpha1.ProtectionAnnotation] == string(v1alpha1.ModeNone)
	return r.send(ctx, object, request{version: object.GetResourceVersion(), forced: forced}, write)
}

// send makes one write, counts it, and keeps what the model needs to know about it.
// Any answer is a fair outcome, but for one that shows that the test sent nonsense.
func (r *run) send(ctx context.Context, object client.Object, sent request, write func(context.Context) error) (err error) {
	sent.uid = object.GetUID()
	wasTerminating, unbroken := terminating(object), r.replicas.watchWebhooks()
	if sent.sent, err = r.journal.now(ctx); err != nil {
		return err
	}
	answer := write(context.WithValue(ctx, unjudgedKey{}, &sent.unjudged))
	if sent.answered, err = r.journal.now(ctx); err != nil {
		return err
	}
	sent.guarded = unbroken()
	denied := answer != nil && strings.Contains(answer.Error(), "denied the request")
	sent.refused = denied && strings.Contains(answer.Error(), "is in use, and was not deleted")
	if sent.refusedAsCut = refusedAsCut(answer); sent.refusedAsCut && sent.version != "" && !sent.scaling {
		return &violation{"needless refusal", "an edit was refused: " + answer.Error()}
	}
	if answer == nil || denied {
		r.tally.operation(denied, sent.refusedAsCut)
	} else if apierrors.IsInvalid(answer) && !wasTerminating {
		return answer
	}
	// A PUT that left its version in place must not be taken for the write that replaced it.
	rejected := apierrors.IsConflict(answer) || apierrors.IsInvalid(answer) || apierrors.IsForbidden(answer)
	sent.finishing = answer == nil && sent.version != "" && wasTerminating && len(object.GetFinalizers()) == 0
	unchanged := answer == nil && object.GetResourceVersion() == sent.version && !sent.finishing
	if sent.uid != "" && (sent.version == "" || !rejected && !unchanged) {
		r.locked(func() { r.requests = append(r.requests, sent) })
	}
	return nil
}

func refusedAsCut(answer error) bool {
	return answer != nil && strings.Contains(answer.Error(), "is on a serving path, and was not")
}

// unjudgedKey is the context key of a flag that warningReader sets.
type unjudgedKey struct{}

// warningReader notes the warning with which the guards of a path fail open.
type warningReader struct{}

func (warningReader) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if unjudged, asked := ctx.Value(unjudgedKey{}).(*bool); asked && strings.Contains(text, "could not tell whether this change cuts a route") {
		*unjudged = true
	}
}
