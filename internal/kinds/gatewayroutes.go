package kinds

import gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

var routeMirrors = []string{
	"spec.rules[].filters[].requestMirror.backendRef",
	"spec.rules[].backendRefs[].filters[].requestMirror.backendRef",
}

// The routes of the Gateway API.
var (
	HTTPRouteKind = &Kind{Group: gatewayv1.GroupName, Name: "HTTPRoute", Plural: "httproutes", Versions: []string{"v1", "v1beta1"}, Referrer: &Referrer{
		ListsMayBeEmpty: true,
		Backends:        []string{"spec.rules[].backendRefs[]"},
		Mirrors:         routeMirrors,
		Authorizers: []string{
			"spec.rules[].filters[].externalAuth.backendRef",
			"spec.rules[].backendRefs[].filters[].externalAuth.backendRef",
		},
	}}
	GRPCRouteKind = &Kind{Group: gatewayv1.GroupName, Name: "GRPCRoute", Plural: "grpcroutes", Versions: []string{"v1", "v1alpha2"}, Referrer: &Referrer{
		ListsMayBeEmpty: true,
		Backends:        []string{"spec.rules[].backendRefs[]"},
		Mirrors:         routeMirrors,
	}}
)

func init() {
	RegisterReferrer(HTTPRouteKind)
	RegisterReferrer(GRPCRouteKind)
}
