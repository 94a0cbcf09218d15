package webhooks

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// namespaceTimeout is the time to read a namespace after other reads have used up readTimeout.
const namespaceTimeout = time.Second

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
	u, err := h.usersForDelete(ctx, request, target)
	if err != nil {
		return respond(ctx, h.Policy.Unconfirmed(request, target, h.namespaceOrStrictest(ctx, target.Namespace), err)), nil
	}
	verdict := h.Policy.Delete(request, u)
	if verdict.Outcome == policy.Refuse && !ptr.Deref(review.DryRun, false) {
		h.Refusals.Record(target, request.Username)
	}
	return respond(ctx, verdict), nil
}

// usersForDelete returns a usage whose outcome the API server has confirmed.
// The cache only points to the cheapest way to confirm it, and supplies names.
func (h *Handlers) usersForDelete(ctx context.Context, request policy.DeleteRequest, target kinds.Object) (graph.Usage, error) {
	cached := graph.Users(h.Cache, target)
	if witness, ok := h.Policy.Witness(request, cached); ok {
		confirmed, err := h.Live.Confirm(ctx, witness)
		if _, stands := h.Policy.Witness(request, confirmed); err == nil && stands {
			cached.Namespace = confirmed.Namespace
			return cached, nil
		}
	} else if cached.Namespace.Terminating() {
		// Every delete there is admitted, and the namespace controller sends them all in one request.
		if namespace, err := h.Live.Get(ctx, cached.Namespace.Ref); err == nil && namespace != nil && namespace.Meta().Terminating() {
			return cached, nil
		}
	}
	u, err := h.Live.Users(ctx, target)
	u.Ungranted = cached.Ungranted // A list reaches only the namespaces that have a grant.
	return u, err
}

// namespaceOrStrictest never asks the cache, in which a mode that has since
// become refuse would admit a delete that cannot be taken back.
func (h *Handlers) namespaceOrStrictest(ctx context.Context, name string) kinds.Object {
	// The read that failed before this one may have failed by running out of time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), namespaceTimeout)
	defer cancel()
	namespace, err := evidence.Ask(ctx, h.Live, func(g graph.Graph) kinds.Object { return graph.Meta(g, kinds.NamespaceKind.Ref("", name)) })
	if err != nil {
		namespace.Protection = new(string(v1alpha1.ModeRefuse))
	}
	return namespace
}

// deleteCRD judges the delete of the InferencePool CRD.
func (h *Handlers) deleteCRD(ctx context.Context, review admission.Request) (admission.Response, error) {
	object, err := decode[metav1.PartialObjectMetadata]("oldObject", review.OldObject)
	if err != nil {
		return admission.Response{}, err
	}
	crd := kinds.CRDKind.Meta(object)
	if crd.Ref != kinds.PoolKind.CRD() || policy.CRDExempt(crd) {
		return admission.Allowed(""), nil
	}
	pools, err := evidence.Ask(ctx, h.Live, graph.UsersOfEveryPool)
	if err != nil {
		return respond(ctx, policy.CRDUnconfirmed(crd, err)), nil
	}
	verdict := h.Policy.DeleteCRD(crd, pools)
	if verdict.Outcome == policy.Refuse && !ptr.Deref(review.DryRun, false) {
		h.Metrics.Refused(crd.Ref)
	}
	return respond(ctx, verdict), nil
}
