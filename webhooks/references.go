package webhooks

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// restoreLabel is what Velero puts on each object that it restores.
const restoreLabel = "velero.io/restore-name"

// references judges the references that a request adds to a route or a pool.
// The cache can clear a reference, but only the API server can fault one.
func (h *Handlers) references(ctx context.Context, review admission.Request) (admission.Response, error) {
	kind, err := kindOf(review, func(kind *kinds.Kind) bool { return kind.Referrer != nil || kind == kinds.PoolKind })
	if err != nil {
		return admission.Response{}, err
	}
	object, err := decodeObject(kind, "object", review.Object)
	if err != nil {
		return admission.Response{}, err
	}
	applied := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply
	})
	request := policy.WriteRequest{Object: kind.Summarize(object), Preview: applied && ptr.Deref(review.DryRun, false), Restored: object.GetLabels()[restoreLabel] != ""}
	if review.Operation == admissionv1.Update {
		if request.Old, err = decodeNode(kind, "oldObject", review.OldObject); err != nil {
			return admission.Response{}, err
		}
	}

	problems := request.NewReferences(h.Cache)
	if len(problems) > 0 {
		// If a read fails, the verdict on what could be confirmed stands.
		problems, err = evidence.Ask(ctx, h.Live, request.NewReferences)
	}
	verdict := h.Policy.References(request, problems)
	if err != nil {
		verdict.Warnings = append(verdict.Warnings, policy.ReferencesUnconfirmed(err))
	}
	return respond(ctx, verdict), nil
}
