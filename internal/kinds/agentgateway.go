package kinds

// The kinds with which agentgateway sends requests to a pool, with no HTTPRoute that names it.
func init() {
	RegisterReferrer(&Kind{
		Group: "agentgateway.dev", Name: "AgentgatewayBackend", Plural: "agentgatewaybackends", Versions: []string{"v1alpha1"}, Optional: true,
		Referrer: &Referrer{Backends: []string{"spec.ai.provider.custom.backendRef", "spec.ai.groups[].providers[].custom.backendRef"}},
	})
	RegisterReferrer(&Kind{
		Group: "agentgateway.dev", Name: "AgentgatewayModel", Plural: "agentgatewaymodels", Versions: []string{"v1alpha1"}, Optional: true,
		Referrer: &Referrer{Backends: []string{"spec.custom.backendRef"}},
	})
}
