package pathhooks

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// ModeChanged is the condition on an update that changes the mode annotation.
const ModeChanged = "oldObject.metadata.?annotations[?'" + v1alpha1.ProtectionAnnotation + "'] != object.metadata.?annotations[?'" + v1alpha1.ProtectionAnnotation + "']"

// ModeWatchedEverywhere reports whether the first configuration sees a change to the mode
// of a kind, in every namespace and from the start. Those are the kinds that decide a finalizer.
func ModeWatchedEverywhere(kind *kinds.Kind) bool {
	return kind.Finalized || kind == kinds.NamespaceKind || kind == kinds.CRDKind
}

// modeChanges returns the webhook that sees a change to the mode of any other kind, in the namespaces that guard covers.
func modeChanges(guard registrationv1.ValidatingWebhook) registrationv1.ValidatingWebhook {
	var rules []registrationv1.RuleWithOperations
	for _, kind := range kinds.Where((*kinds.Kind).TakesMode) {
		if !ModeWatchedEverywhere(kind) {
			rules = append(rules, rule(kind, registrationv1.Update, kind.Plural))
		}
	}
	recorder := webhook(guard.ClientConfig, "path-mode.poolwarden.dev", "/record-mode", rules)
	recorder.NamespaceSelector = guard.NamespaceSelector
	recorder.MatchConditions = []registrationv1.MatchCondition{{Name: "mode-changed", Expression: ModeChanged}}
	return recorder
}
