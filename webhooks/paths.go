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
	change, before, after, err := decodeChange(review)
	if err != nil {
		// An error would refuse the request, as would happen to a kind that only a newer replica knows.
		return respond(ctx, policy.GuardUnconfirmed(err)), nil
	} else if change.Action == "" {
		return admission.Allowed(""), nil
	}
	var verdict policy.Verdict
	if err := h.Live.Confirmed(ctx, change.Object.Kind.Guard.Reads, func(g graph.Graph) []kinds.Ref {
		if change.Subresource {
			// Each round looks the workload up, because the cache may not have seen an annotation that was set a moment ago.
			workload := graph.Get[*kinds.Workload](g, change.Object.Ref)
			if workload == nil {
				verdict = policy.Verdict{Outcome: policy.Allow}
				return nil
			}
			change.Object, before, after = workload.Object, workload, workload.Scaled(0)
		}
		verdict = h.Policy.Guard(change, graph.Change(g, before, after))
		return verdict.RestsOn
	}); err != nil {
		verdict = policy.GuardUnconfirmed(err)
	}
	return h.respondOnRecord(ctx, review, verdict, entryFor(review, change.Object, change.Action, verdict, "it is on a serving path")), nil
}

// decodeChange also returns the object before and after the request. After is nil for a delete, and
// both are nil for a Scale. The change has no action if the request changes nothing that matters here.
func decodeChange(review admission.Request) (change policy.Change, before, after kinds.Node, err error) {
	known := kinds.Where(func(kind *kinds.Kind) bool {
		return kind.Group == review.Resource.Group && kind.Plural == review.Resource.Resource
	})
	if len(known) == 0 {
		return change, nil, nil, fmt.Errorf("this webhook does not judge resource %q", review.Resource.Resource)
	}
	kind := known[0]
	change.Username, change.Now = review.UserInfo.Username, time.Now()
	switch {
	case review.SubResource != "":
		var scale *autoscalingv1.Scale
		if scale, err = decode[autoscalingv1.Scale]("object", review.Object); err == nil && scale.Spec.Replicas == 0 {
			change.Action, change.Subresource, change.Object.Ref = policy.ScaleToZero, true, kind.Ref(review.Namespace, review.Name)
		}
	case review.Operation == admissionv1.Delete:
		if before, err = decodeNode(kind, "oldObject", review.OldObject); err == nil {
			change.DeleteRequest, err = decodeDeleteRequest(review)
			before.Meta().Orphaning = change.Orphan
			change.Action, change.Object = policy.Delete, *before.Meta()
		}
	default:
		if before, after, err = decodeEdit(kind, review); before != nil {
			change.Action, change.Object = editAction(before, after), *before.Meta()
			change.Undo = func() string {
				patch, _ := jsonpatch.CreatePatch(review.Object.Raw, review.OldObject.Raw) // Both have been decoded already.
				return policy.Undo(before.Meta().Ref, patch)
			}
		}
	}
	return change, before, after, err
}

func editAction(before, after kinds.Node) policy.Action {
	if workload, _ := after.(*kinds.Workload); workload != nil && workload.Replicas == 0 && before.(*kinds.Workload).Replicas > 0 {
		return policy.ScaleToZero
	}
	return policy.Edit
}

// decodeEdit returns no nodes if the edit leaves the summary as it was, as most do, such as a new image.
func decodeEdit(kind *kinds.Kind, review admission.Request) (before, after kinds.Node, err error) {
	before, beforeErr := decodeNode(kind, "oldObject", review.OldObject)
	after, afterErr := decodeNode(kind, "object", review.Object)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, nil, err
	}
	if *after.Meta() = *before.Meta(); reflect.DeepEqual(before, after) {
		return nil, nil, nil
	}
	return before, after, nil
}
