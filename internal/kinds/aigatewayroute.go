package kinds

// Envoy AI Gateway generates an HTTPRoute from each AIGatewayRoute, which owns it.
func init() {
	RegisterReferrer(&Kind{
		Group: "aigateway.envoyproxy.io", Name: "AIGatewayRoute", Plural: "aigatewayroutes", Versions: []string{"v1beta1", "v1alpha1"}, Optional: true,
		Referrer: &Referrer{Backends: []string{"spec.rules[].backendRefs[]"}, DefaultKind: "AIServiceBackend", ListsMayBeEmpty: true},
	})
}
