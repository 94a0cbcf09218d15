package webhooks

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// deleteObject judges the delete of a pool or a Service.
func (h *Handlers) deleteObject(ctx context.Context, review admission.Request) (admission.Response, error) {
	target, err := decodeTarget(review, "oldObject", review.OldObject)
	if err != nil {
		return admission.Response{}, err
	}
	request, err := decodeDeleteRequest(review)
	if err != nil {
		return admission.Response{}, err
	}
	target.Orphaning = target.Orphaning || request.Orphan
	u, err := h.usageForDelete(ctx, request, target)
	if err != nil {
		return respond(h.Policy.Unconfirmed(request, target, h.namespaceOrStrictest(ctx, target.Namespace), err)), nil
	}
	verdict := h.Policy.Delete(request, u)
	if verdict.Outcome == policy.Refuse && !ptr.Deref(review.DryRun, false) {
		h.Refusals.Record(target, request.Username)
	}
	return respond(verdict), nil
}

// usageForDelete returns a usage whose outcome the API server has confirmed.
// The cache only points to the cheapest way to confirm it, and supplies names.
func (h *Handlers) usageForDelete(ctx context.Context, request policy.DeleteRequest, target refs.Target) (policy.Usage, error) {
	cached := usage.Of(h.Cache, target)
	if witness, ok := h.Policy.Witness(request, cached); ok {
		confirmed, err := h.Live.Confirm(ctx, witness)
		if _, stands := h.Policy.Witness(request, confirmed); err == nil && stands {
			cached.Namespace = confirmed.Namespace
			return cached, nil
		}
	} else if cached.Namespace.Terminating {
		// Every delete there is admitted, and the namespace controller sends them all in one request.
		if namespace, err := h.Live.Namespace(ctx, target.Namespace); err == nil && namespace.Terminating {
			return cached, nil
		}
	}
	return h.Live.Usage(ctx, target)
}

// namespaceOrStrictest never asks the cache, in which a mode that has since
// become refuse would admit a delete that cannot be taken back.
func (h *Handlers) namespaceOrStrictest(ctx context.Context, name string) refs.Scope {
	namespace, err := h.Live.Namespace(ctx, name)
	if err != nil {
		return refs.Scope{Name: name, Protection: new(string(v1alpha1.ModeRefuse))}
	}
	return namespace
}

func decodeDeleteRequest(review admission.Request) (policy.DeleteRequest, error) {
	request := policy.DeleteRequest{Username: review.UserInfo.Username}
	if len(review.Options.Raw) == 0 {
		return request, nil
	}
	options, err := decode[metav1.DeleteOptions]("options", review.Options)
	if err != nil {
		return request, err
	}
	propagation := ptr.Deref(options.PropagationPolicy, metav1.DeletePropagationBackground)
	request.Foreground = propagation == metav1.DeletePropagationForeground
	request.Orphan = propagation == metav1.DeletePropagationOrphan || ptr.Deref(options.OrphanDependents, false) //nolint:staticcheck // deprecated, and still honoured
	return request, nil
}
