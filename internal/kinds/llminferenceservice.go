package kinds

// KServe's LLMInferenceService owns a model's pools, route and workloads. The garbage collector
// takes those along without asking any guard, so the delete of their owner is the one to judge.
func init() {
	registerMetadata(&Kind{
		Group: "serving.kserve.io", Name: "LLMInferenceService", Plural: "llminferenceservices", Versions: []string{"v1alpha2", "v1alpha1"},
		Optional: true, Unread: true, Guard: Guard{OnDelete: always},
	})
}
