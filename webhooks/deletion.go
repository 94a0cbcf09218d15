package webhooks

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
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
		verdict := h.Policy.Unconfirmed(request, target, h.namespaceOrStrictest(ctx, target.Namespace), err)
		return h.respondOnRecord(ctx, review, verdict, entryFor(review, target, policy.Delete, verdict, "its users could not be read")), nil
	}
	verdict := h.Policy.Delete(request, u)
	e := entryFor(review, target, policy.Delete, verdict, "it is in use")
	e.inUse = verdict.Outcome == policy.Refuse
	return h.respondOnRecord(ctx, review, verdict, e), nil
}

// usersForDelete returns a usage whose outcome the API server has confirmed.
// The cache only points to the cheapest way to confirm it, and supplies names.
func (h *Handlers) usersForDelete(ctx context.Context, request policy.DeleteRequest, target kinds.Object) (graph.Usage, error) {
	cached := graph.Users(h.Cache, target)
	if h.isNone(cached) {
		if u, err := h.confirmNone(ctx, cached); err != nil || h.isNone(u) {
			return u, err
		}
	} else if witness, ok := h.Policy.Witness(request, cached); ok {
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

func (h *Handlers) isNone(u graph.Usage) bool {
	return h.Policy.Protection(u.Target, u.Namespace).Mode == v1alpha1.ModeNone
}

// confirmNone reads the namespace, on which the mode may rest, and lists nothing. Users decide only
// the warning in this mode, so it is enough to see that a few of those in the cache are still there.
func (h *Handlers) confirmNone(ctx context.Context, cached graph.Usage) (graph.Usage, error) {
	if h.Policy.Exempt(cached.Target) && !cached.InUse() {
		return cached, nil
	}
	confirmed, err := h.Live.Confirm(ctx, cached.Sample(text.Few))
	if !confirmed.InUse() {
		return confirmed, err
	}
	cached.Namespace = confirmed.Namespace
	return cached, err
}

// namespaceOrStrictest never asks the cache, in which a mode that has since
// become refuse would admit a delete that cannot be taken back.
func (h *Handlers) namespaceOrStrictest(ctx context.Context, name string) kinds.Object {
	// The read that failed before this one may have failed by running out of time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), namespaceTimeout)
	defer cancel()
	namespace, err := h.Live.Namespace(ctx, name)
	if err != nil {
		namespace.Protection = new(string(v1alpha1.ModeRefuse))
	}
	return namespace
}

// deleteCRD judges the delete of the InferencePool CRD, and warns of that of the PoolUsage CRD.
func (h *Handlers) deleteCRD(ctx context.Context, review admission.Request) (admission.Response, error) {
	object, err := decode[metav1.PartialObjectMetadata]("oldObject", review.OldObject)
	if err != nil {
		return admission.Response{}, err
	}
	crd := kinds.CRDKind.Meta(object)
	verdict, because := policy.Verdict{Outcome: policy.Allow}, "a pool is in use"
	switch {
	case crd.Ref == kinds.PoolUsageKind.CRD():
		verdict = policy.DeletePoolUsageCRD(h.Cache)
	case crd.Ref != kinds.PoolKind.CRD():
	case policy.CRDExempt(crd):
		verdict = h.Policy.DeleteCRD(crd, graph.UsersOfEveryPool(h.Cache)) // The pools matter only to the warning and the record.
	default:
		if pools, err := evidence.Ask(ctx, h.Live, graph.UsersOfEveryPool); err != nil {
			verdict, because = policy.CRDUnconfirmed(crd, err), "the pools' users could not be read"
		} else {
			verdict = h.Policy.DeleteCRD(crd, pools)
		}
	}
	return h.respondOnRecord(ctx, review, verdict, entryFor(review, crd, policy.Delete, verdict, because)), nil
}
