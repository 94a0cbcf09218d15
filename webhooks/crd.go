package webhooks

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
)

// deleteCRD judges the delete of the InferencePool CRD.
func (h *Handlers) deleteCRD(ctx context.Context, review admission.Request) (admission.Response, error) {
	object, err := decode[metav1.PartialObjectMetadata]("oldObject", review.OldObject)
	if err != nil {
		return admission.Response{}, err
	}
	crd := refs.ScopeOf(object)
	if crd.Name != resource.Pools.Name() || policy.CRDExempt(crd) {
		return admission.Allowed(""), nil
	}
	pools, err := h.Live.EveryPool(ctx)
	if err != nil {
		return respond(policy.CRDUnconfirmed(crd, err)), nil
	}
	verdict := h.Policy.DeleteCRD(crd, pools)
	if verdict.Outcome == policy.Refuse && !ptr.Deref(review.DryRun, false) {
		h.Metrics.Refused(refs.Ref{Kind: "CustomResourceDefinition", Name: crd.Name})
	}
	return respond(verdict), nil
}
