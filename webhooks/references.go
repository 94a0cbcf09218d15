package webhooks

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// references judges the references that a request adds to a route or a pool.
// The cache can clear a reference; only the API server can fault one.
func (h *Handlers) references(ctx context.Context, review admission.Request) (admission.Response, error) {
	switch refs.Kind(review.Kind.Kind) {
	case refs.KindHTTPRoute:
		return judge(ctx, review, refs.HTTPRouteOf, h.routeReferences)
	case refs.KindGRPCRoute:
		return judge(ctx, review, refs.GRPCRouteOf, h.routeReferences)
	case refs.KindPool:
		return judge(ctx, review, refs.PoolOf, h.poolReferences)
	default:
		return admission.Response{}, unexpectedKind(review)
	}
}

func (h *Handlers) routeReferences(ctx context.Context, route, old *refs.Route) (policy.Verdict, error) {
	findings, unchecked, err := h.Live.ConfirmRoute(ctx, route, usage.RouteFindings(h.Cache, route.Since(old)))
	return h.Policy.References(findings, unchecked), err
}

func (h *Handlers) poolReferences(ctx context.Context, pool, old *refs.Pool) (verdict policy.Verdict, err error) {
	findings := usage.PoolFindings(h.Cache, pool, old)
	if len(findings) > 0 {
		findings, err = h.Live.PoolFindings(ctx, pool, old)
	}
	return h.Policy.References(findings, 0), err
}

// judge decodes both versions of an object. On a create the old one is nil.
// If a read fails, the verdict on what could be confirmed stands.
func judge[O, S any](ctx context.Context, review admission.Request, summarize func(*O) *S,
	verdictOn func(ctx context.Context, object, old *S) (policy.Verdict, error),
) (admission.Response, error) {
	object, err := decode[O]("object", review.Object)
	if err != nil {
		return admission.Response{}, err
	}
	var old *S
	if review.Operation == admissionv1.Update {
		oldObject, err := decode[O]("oldObject", review.OldObject)
		if err != nil {
			return admission.Response{}, err
		}
		old = summarize(oldObject)
	}
	verdict, err := verdictOn(ctx, summarize(object), old)
	if err != nil {
		verdict.Warnings = append(verdict.Warnings, policy.ReferencesUnconfirmed(err))
	}
	return respond(verdict), nil
}
