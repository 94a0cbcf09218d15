package webhooks

import (
	"context"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// keepFinalizer puts the finalizer back when an update drops it from an object in
// use, as kubectl replace does. That would delete a held object on the spot.
func (h *Handlers) keepFinalizer(ctx context.Context, review admission.Request) (admission.Response, error) {
	old, err := decodeTarget(review, "oldObject", review.OldObject)
	if err != nil {
		return admission.Response{}, err
	}
	updated, err := decodeTarget(review, "object", review.Object)
	if err != nil {
		return admission.Response{}, err
	}
	if !old.HasFinalizer() || updated.HasFinalizer() || h.Policy.Exempt(updated) {
		return admission.Allowed(""), nil
	}
	updated.UID = old.UID // a manifest has none

	putBack, warnings := true, []string(nil)
	if u, err := h.Live.Users(ctx, updated); err != nil {
		warnings = policy.FinalizerKept(updated.Ref, "its users could not be read: "+err.Error())
	} else {
		putBack, warnings = h.Policy.DropFinalizer(u)
	}
	log.FromContext(ctx).V(1).Info("Judged an update that drops the finalizer", "putBack", putBack, "reason", warnings)
	if !putBack {
		return admission.Allowed(""), nil
	}
	finalizers := append(slices.Clone(updated.Finalizers), v1alpha1.Finalizer)
	return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/finalizers", finalizers)).WithWarnings(warnings...), nil
}
