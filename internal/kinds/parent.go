package kinds

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Parent is a Gateway or a ListenerSet that a route's spec names.
type Parent struct {
	Gateway  Ref
	Sections []Section
	// Answers are from the route's status, one for each listener that it attaches to.
	Answers []Answer
}

// Section narrows a parent to some of its listeners. What is empty stands for any.
type Section struct {
	Name gatewayv1.SectionName
	Port gatewayv1.PortNumber
}

// Answer is whether a gateway's controller accepted a route.
type Answer struct {
	Controller string
	Accepted   metav1.ConditionStatus
	// Message says why a route was rejected.
	Message string
	// Failure is set if Accepted or ResolvedRefs is False for the route as it is now, and says which and why.
	Failure string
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

func (r *Route) setParents(refs []gatewayv1.ParentReference, statuses []gatewayv1.RouteParentStatus) {
	for _, ref := range refs {
		gateway := r.parentNamed(ref)
		if gateway.Kind != GatewayKind && gateway.Kind != ListenerSetKind {
			r.OtherParents = true
			continue
		}
		at := slices.IndexFunc(r.Parents, func(p Parent) bool { return p.Gateway == gateway })
		if at < 0 {
			at, r.Parents = len(r.Parents), append(r.Parents, Parent{Gateway: gateway})
		}
		r.Parents[at].Sections = append(r.Parents[at].Sections, Section{ptr.Deref(ref.SectionName, ""), ptr.Deref(ref.Port, 0)})
	}
	for _, status := range statuses {
		if at := slices.IndexFunc(r.Parents, func(p Parent) bool { return p.Gateway == r.parentNamed(status.ParentRef) }); at >= 0 {
			r.Parents[at].Answers = append(r.Parents[at].Answers, r.answerOf(status))
		}
	}
	slices.SortFunc(r.Parents, func(a, b Parent) int { return Compare(a.Gateway, b.Gateway) })
}

// parentNamed leaves the kind nil if it is not known here.
func (r *Route) parentNamed(ref gatewayv1.ParentReference) Ref {
	kind := Find(string(ptr.Deref(ref.Group, gatewayv1.GroupName)), string(ptr.Deref(ref.Kind, "Gateway")))
	return kind.Ref(cmp.Or(string(ptr.Deref(ref.Namespace, "")), r.Namespace), string(ref.Name))
}

func (r *Route) answerOf(status gatewayv1.RouteParentStatus) Answer {
	answer := Answer{Controller: string(status.ControllerName), Accepted: metav1.ConditionUnknown}
	for _, conditionType := range []gatewayv1.RouteConditionType{gatewayv1.RouteConditionResolvedRefs, gatewayv1.RouteConditionAccepted} {
		condition := ptr.Deref(meta.FindStatusCondition(status.Conditions, string(conditionType)), metav1.Condition{Status: metav1.ConditionUnknown})
		failed := condition.Status == metav1.ConditionFalse
		if failed && cmp.Or(condition.ObservedGeneration, r.Generation) >= r.Generation {
			answer.Failure = fmt.Sprintf("%s=False (%s) %s", conditionType, condition.Reason, condition.Message)
		}
		if conditionType == gatewayv1.RouteConditionAccepted {
			if answer.Accepted = condition.Status; failed {
				answer.Message = cmp.Or(condition.Message, condition.Reason)
			}
		}
	}
	return answer
}
