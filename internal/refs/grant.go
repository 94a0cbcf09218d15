package refs

import (
	"slices"

	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Grant summarizes what a ReferenceGrant says about routes, pools and Services.
type Grant struct {
	Object

	// From are kinds of route and their namespaces, without names.
	From []Ref
	// To are in the grant's namespace. An empty name means every object of the kind.
	To []Ref
}

// GrantOf summarizes a grant.
func GrantOf(grant *gatewayv1.ReferenceGrant) *Grant {
	summary := &Grant{Object: ObjectOf(KindGrant, grant)}
	for _, from := range grant.Spec.From {
		if kind := Kind(from.Kind); from.Group == gatewayv1.GroupName && (kind == KindHTTPRoute || kind == KindGRPCRoute) {
			summary.From = append(summary.From, Ref{Kind: kind, Namespace: string(from.Namespace)})
		}
	}
	for _, to := range grant.Spec.To {
		if kind := Kind(to.Kind); (to.Group == inferencev1.GroupName && kind == KindPool) || (to.Group == "" && kind == KindService) {
			summary.To = append(summary.To, Ref{Kind: kind, Namespace: grant.Namespace, Name: string(ptr.Deref(to.Name, ""))})
		}
	}
	return summary
}

// Covers reports whether the grant is about target.
func (g *Grant) Covers(target Ref) bool {
	return slices.Contains(g.To, target) || slices.Contains(g.To, Ref{Kind: target.Kind, Namespace: target.Namespace})
}

// Permitted reports whether route may name target, and by which grant. Within
// a namespace it needs none.
func Permitted(route, target Ref, grants []*Grant) (*Grant, bool) {
	if route.Namespace == target.Namespace {
		return nil, true
	}
	for _, grant := range grants {
		if grant.Covers(target) && slices.Contains(grant.From, Ref{Kind: route.Kind, Namespace: route.Namespace}) {
			return grant, true
		}
	}
	return nil, false
}
