package kinds

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// GatewayKind is the Gateway of the Gateway API.
var GatewayKind = &Kind{Group: gatewayv1.GroupName, Name: "Gateway", Plural: "gateways", Versions: []string{"v1", "v1beta1"}, Cached: true, Optional: true}

func init() {
	register(GatewayKind, &gatewayv1.Gateway{}, &gatewayv1.GatewayList{}, func(meta Object, _ *gatewayv1.Gateway) *Object { return &meta })
}

// Parent is a Gateway that a route's spec names.
type Parent struct {
	Gateway Ref
	// Answers are from the route's status, one for each listener that it attaches to.
	Answers []Answer
}

// Answer is whether a gateway's controller accepted a route.
type Answer struct {
	Controller string
	Accepted   metav1.ConditionStatus
	// Message says why a route was rejected.
	Message string
}

// Acceptance sums up answers. One listener that accepts is enough, and only a rejection by all of them is a rejection.
func Acceptance(answers []Answer) Answer {
	for _, status := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionUnknown, metav1.ConditionFalse} {
		if at := slices.IndexFunc(answers, func(a Answer) bool { return a.Accepted == status }); at >= 0 {
			return answers[at]
		}
	}
	return Answer{Accepted: metav1.ConditionUnknown}
}

func parentsOf(namespace string, refs []gatewayv1.ParentReference, statuses []gatewayv1.RouteParentStatus) []Parent {
	var parents []Parent
	for _, ref := range refs {
		gateway, ok := gatewayOf(namespace, ref)
		if !ok || slices.ContainsFunc(parents, func(p Parent) bool { return p.Gateway == gateway }) {
			continue
		}
		parent := Parent{Gateway: gateway}
		for _, status := range statuses {
			if answered, ok := gatewayOf(namespace, status.ParentRef); ok && answered == gateway {
				parent.Answers = append(parent.Answers, answerOf(status))
			}
		}
		parents = append(parents, parent)
	}
	slices.SortFunc(parents, func(a, b Parent) int { return Compare(a.Gateway, b.Gateway) })
	return parents
}

func gatewayOf(namespace string, ref gatewayv1.ParentReference) (Ref, bool) {
	kind := Find(string(ptr.Deref(ref.Group, gatewayv1.GroupName)), string(ptr.Deref(ref.Kind, "Gateway")))
	return GatewayKind.Ref(cmp.Or(string(ptr.Deref(ref.Namespace, "")), namespace), string(ref.Name)), kind == GatewayKind
}

func answerOf(status gatewayv1.RouteParentStatus) Answer {
	answer := Answer{Controller: string(status.ControllerName), Accepted: metav1.ConditionUnknown}
	if accepted := meta.FindStatusCondition(status.Conditions, string(gatewayv1.RouteConditionAccepted)); accepted != nil {
		answer.Accepted = accepted.Status
		if accepted.Status == metav1.ConditionFalse {
			answer.Message = cmp.Or(accepted.Message, accepted.Reason)
		}
	}
	return answer
}
