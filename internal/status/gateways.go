package status

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// Gateways says which Gateways poolwarden speaks for.
type Gateways struct {
	// Controllers are the gateway controllers that write no pool status themselves.
	Controllers []string
	// Exists reports whether a Gateway exists. A route's status can outlive it.
	Exists func(refs.Ref) bool
}

// routeAnswer is one gateway's answer to one route.
type routeAnswer struct {
	refs.Answer

	route refs.Ref
}

// Entries returns a status.parents entry for each Gateway that a route reaches
// through one of the controllers, sorted.
func (g Gateways) Entries(pool *refs.Pool, routes []policy.User, picker *refs.Service) []inferencev1.ParentStatus {
	answers := map[refs.Ref][]routeAnswer{}
	for _, route := range routes {
		for _, parent := range route.Parents {
			for _, answer := range parent.Answers {
				if slices.Contains(g.Controllers, answer.Controller) && g.Exists(parent.Gateway) {
					answers[parent.Gateway] = append(answers[parent.Gateway], routeAnswer{answer, route.Ref})
				}
			}
		}
	}
	var entries []inferencev1.ParentStatus
	for _, gateway := range slices.SortedFunc(maps.Keys(answers), refs.Compare) {
		entries = append(entries, entry(pool, gatewayv1.GroupName, gateway, accepted(answers[gateway]), extensionResolved(pool, picker)))
	}
	return entries
}

func accepted(answers []routeAnswer) metav1.Condition {
	const conditionType = string(inferencev1.InferencePoolConditionAccepted)
	switch {
	case slices.ContainsFunc(answers, func(a routeAnswer) bool { return a.Accepted == metav1.ConditionTrue }):
		return policy.Condition(conditionType, true, string(inferencev1.InferencePoolReasonAccepted), "The Gateway has accepted a route to this pool.")
	case slices.ContainsFunc(answers, func(a routeAnswer) bool { return a.Accepted != metav1.ConditionFalse }):
		return policy.Unknown(conditionType, v1alpha1.ReasonPending, "The Gateway has not yet answered every route to this pool.")
	default:
		message := bounded(answers[0].route.String() + ": " + answers[0].Message)
		return policy.Condition(conditionType, false, string(inferencev1.InferencePoolReasonHTTPRouteNotAccepted), message)
	}
}

func extensionResolved(pool *refs.Pool, picker *refs.Service) metav1.Condition {
	const conditionType = string(inferencev1.InferencePoolConditionResolvedRefs)
	if finding := policy.UnresolvedPicker(pool, picker); finding != nil && finding.Reason != v1alpha1.ReasonPickerPortNotFound {
		return policy.Condition(conditionType, false, string(inferencev1.InferencePoolReasonInvalidExtensionRef), finding.Problem)
	}
	return policy.Condition(conditionType, true, string(inferencev1.InferencePoolReasonResolvedRefs), "The pool's references resolve.")
}
