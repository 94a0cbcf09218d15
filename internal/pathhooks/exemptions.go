package pathhooks

import (
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
)

// KeepOthersExemptions copies to the wanted webhooks what another writer has added to the namespace selectors
// of the current ones. AKS exempts its own namespaces from every webhook, and does so again each time that is undone.
func KeepOthersExemptions(wanted, current []registrationv1.ValidatingWebhook) {
	for _, have := range current {
		at := slices.IndexFunc(wanted, func(w registrationv1.ValidatingWebhook) bool { return w.Name == have.Name })
		if at < 0 || have.NamespaceSelector == nil {
			continue
		}
		// Two of the wanted webhooks share a selector.
		selector := wanted[at].NamespaceSelector.DeepCopy()
		for _, requirement := range have.NamespaceSelector.MatchExpressions {
			if requirement.Key != corev1.LabelMetadataName {
				selector.MatchExpressions = append(selector.MatchExpressions, requirement)
			}
		}
		wanted[at].NamespaceSelector = selector
	}
}
