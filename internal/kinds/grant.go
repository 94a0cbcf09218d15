package kinds

import (
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// GrantKind is the ReferenceGrant.
var GrantKind = &Kind{
	Group: gatewayv1.GroupName, Name: "ReferenceGrant", Plural: "referencegrants", Versions: []string{"v1", "v1beta1"},
	Cached: true, Guard: Guard{OnDelete: always, OnEdit: specChanged, InheritsMode: true},
}

func init() {
	register(GrantKind, &gatewayv1.ReferenceGrant{}, &gatewayv1.ReferenceGrantList{}, summarizeGrant)
}

// Grant summarizes what a ReferenceGrant says about the kinds that are known here.
type Grant struct {
	Object

	// From are kinds of route and their namespaces, without names.
	From []Ref
	// To are in the grant's namespace. An empty name means every object of the kind.
	To []Ref
}

func summarizeGrant(meta Object, grant *gatewayv1.ReferenceGrant) *Grant {
	summary := &Grant{Object: meta}
	for _, from := range grant.Spec.From {
		if kind := Find(string(from.Group), string(from.Kind)); kind != nil && kind.Referrer != nil {
			summary.From = append(summary.From, kind.Ref(string(from.Namespace), ""))
		}
	}
	for _, to := range grant.Spec.To {
		if kind := Find(string(to.Group), string(to.Kind)); kind.isBackend() {
			summary.To = append(summary.To, kind.Ref(meta.Namespace, string(ptr.Deref(to.Name, ""))))
		}
	}
	return summary
}

// Covers reports whether the grant is about target.
func (g *Grant) Covers(target Ref) bool {
	return slices.Contains(g.To, target) || slices.Contains(g.To, target.Kind.Ref(target.Namespace, ""))
}

// Permitted reports whether route may name target, and by which grant. Within
// a namespace it needs none.
func Permitted(route, target Ref, grants []*Grant) (*Grant, bool) {
	if route.Namespace == target.Namespace {
		return nil, true
	}
	for _, grant := range grants {
		if grant.Covers(target) && slices.Contains(grant.From, route.Kind.Ref(route.Namespace, "")) {
			return grant, true
		}
	}
	return nil, false
}
