package webhooks

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// pathTimeout is below the 3 seconds after which the API server admits the request without a word.
const pathTimeout = 2500 * time.Millisecond

// guardPath judges a delete or an edit of anything on a serving path by the routes that it would cut.
func (h *Handlers) guardPath(ctx context.Context, review admission.Request) (admission.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, pathTimeout)
	defer cancel()
	change, before, after, err := h.decodeChange(review)
	if err != nil {
		// An error would refuse the request, as would happen to a kind that only a newer replica knows.
		return respond(ctx, policy.GuardUnconfirmed(err)), nil
	} else if before == nil {
		return admission.Allowed(""), nil
	}
	var verdict policy.Verdict
	if err := h.Live.Confirmed(ctx, change.Object.Kind.Guard.Reads, func(g graph.Graph) []kinds.Ref {
		if workload := graph.Get[*kinds.Workload](g, change.Object.Ref); change.Subresource && workload != nil {
			// The cache may not have seen an annotation that was set a moment ago.
			change.Object, before, after = workload.Object, workload, workload.Scaled(0)
		}
		verdict = h.Policy.Guard(change, graph.Change(g, before, after))
		return verdict.RestsOn
	}); err != nil {
		verdict = policy.GuardUnconfirmed(err)
	}
	return h.respondOnRecord(ctx, review, verdict, entryFor(review, change.Object, change.Action, verdict, "it is on a serving path")), nil
}

// decodeChange returns the object before and after the request. After is nil
// for a delete, and before is nil if the request changes nothing that matters here.
func (h *Handlers) decodeChange(review admission.Request) (change policy.Change, before, after kinds.Node, err error) {
	change = policy.Change{Action: policy.Delete, Subresource: review.SubResource != "", Now: time.Now()}
	change.Username = review.UserInfo.Username
	known := kinds.Where(func(kind *kinds.Kind) bool {
		return kind.Group == review.Resource.Group && kind.Plural == review.Resource.Resource
	})
	switch {
	case len(known) == 0:
		err = fmt.Errorf("this webhook does not judge resource %q", review.Resource.Resource)
	case change.Subresource:
		before, after, err = h.decodeScale(known[0], review)
	case review.Operation == admissionv1.Delete:
		if before, err = decodeNode(known[0], "oldObject", review.OldObject); err == nil {
			change.DeleteRequest, err = decodeDeleteRequest(review)
			before.Meta().Orphaning = change.Orphan
		}
	default:
		before, after, err = decodeEdit(known[0], review)
	}
	if err != nil || before == nil {
		return change, nil, nil, err
	}
	change.Object = *before.Meta()
	if workload, _ := after.(*kinds.Workload); workload != nil && workload.Replicas == 0 && before.(*kinds.Workload).Replicas > 0 {
		change.Action = policy.ScaleToZero
	} else if after != nil {
		change.Action, change.Undo = policy.Edit, func() string {
			patch, _ := jsonpatch.CreatePatch(review.Object.Raw, review.OldObject.Raw) // Both have been decoded already.
			return policy.Undo(before.Meta().Ref, patch)
		}
	}
	return change, before, after, nil
}

// decodeScale takes the workload from the cache, since a Scale has nothing but its name and a number.
func (h *Handlers) decodeScale(kind *kinds.Kind, review admission.Request) (before, after kinds.Node, err error) {
	scale, err := decode[autoscalingv1.Scale]("object", review.Object)
	workload := graph.Get[*kinds.Workload](h.Cache, kind.Ref(review.Namespace, review.Name))
	if err != nil || workload == nil || scale.Spec.Replicas > 0 {
		return nil, nil, err
	}
	return workload, workload.Scaled(0), nil
}

func decodeEdit(kind *kinds.Kind, review admission.Request) (before, after kinds.Node, err error) {
	before, beforeErr := decodeNode(kind, "oldObject", review.OldObject)
	after, afterErr := decodeNode(kind, "object", review.Object)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, nil, err
	}
	// Most edits, such as a new image, leave the summary as it was.
	if *after.Meta() = *before.Meta(); reflect.DeepEqual(before, after) {
		return nil, nil, nil
	}
	return before, after, nil
}
