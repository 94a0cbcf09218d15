package status

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

// GatewayEntries returns a status.parents entry for each existing Gateway that a route reaches through
// one of the controllers, sorted. Those are the gateway controllers that write no pool status themselves.
func GatewayEntries(g graph.Graph, pool *kinds.Pool, routes []graph.User, controllers []string) []inferencev1.ParentStatus {
	answers := map[kinds.Ref][]kinds.Answer{}
	for _, route := range routes {
		for _, parent := range route.Parents {
			gateway, known := graph.GatewayOf(g, parent.Gateway)
			for _, answer := range parent.Answers {
				// A route's status can outlive its Gateway.
				if known && slices.Contains(controllers, answer.Controller) && graph.Get[kinds.Node](g, gateway) != nil {
					answer.Message = route.Ref.String() + ": " + answer.Message
					answers[gateway] = append(answers[gateway], answer)
				}
			}
		}
	}
	var entries []inferencev1.ParentStatus
	for _, gateway := range slices.SortedFunc(maps.Keys(answers), kinds.Compare) {
		entries = append(entries, entry(pool, gateway, accepted(kinds.Acceptance(answers[gateway])), extensionResolved(g, pool)))
	}
	return entries
}

func accepted(answer kinds.Answer) metav1.Condition {
	const conditionType = string(inferencev1.InferencePoolConditionAccepted)
	switch answer.Accepted {
	case metav1.ConditionTrue:
		return policy.Condition(conditionType, true, string(inferencev1.InferencePoolReasonAccepted), "The Gateway has accepted a route to this pool.")
	case metav1.ConditionFalse:
		return policy.Condition(conditionType, false, string(inferencev1.InferencePoolReasonHTTPRouteNotAccepted), text.OneLine(answer.Message))
	default:
		return policy.Unknown(conditionType, v1alpha1.ReasonPending, "The Gateway has not yet answered every route to this pool.")
	}
}

func extensionResolved(g graph.Graph, pool *kinds.Pool) metav1.Condition {
	const conditionType = string(inferencev1.InferencePoolConditionResolvedRefs)
	if problem := graph.UnresolvedPicker(g, pool); problem != nil && problem.Reason != v1alpha1.ReasonPickerPortNotFound {
		return policy.Condition(conditionType, false, string(inferencev1.InferencePoolReasonInvalidExtensionRef), problem.Message)
	}
	return policy.Condition(conditionType, true, string(inferencev1.InferencePoolReasonResolvedRefs), "The pool's references resolve.")
}
