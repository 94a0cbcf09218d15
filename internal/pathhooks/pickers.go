package pathhooks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

const (
	// pickersPerWebhook keeps a condition with the longest names below CEL's limit of 100,000 characters.
	pickersPerWebhook = 500
	// deleteTimeoutSeconds is that of the first configuration, whose handler these webhooks share.
	deleteTimeoutSeconds = 10
	// namedCondition is the match condition that lists the pickers.
	namedCondition = "named"
)

// ForUnmarkedPickers returns the webhooks that guard some picker Services by name. The first configuration
// knows a picker by its finalizer or its label, and so misses one that the operator is not allowed to patch.
func ForUnmarkedPickers(like registrationv1.WebhookClientConfig, pickers []kinds.Ref) (webhooks []registrationv1.ValidatingWebhook) {
	for some := range slices.Chunk(slices.SortedFunc(slices.Values(pickers), kinds.Compare), pickersPerWebhook) {
		namespaces, literals := sets.New[string](), make([]string, len(some))
		for i, picker := range some {
			namespaces.Insert(picker.Namespace)
			literals[i] = literal(picker)
		}
		rules := []registrationv1.RuleWithOperations{rule(kinds.ServiceKind, registrationv1.Delete, kinds.ServiceKind.Plural)}
		guard := webhook(like, fmt.Sprintf("unmarked-picker-%d.poolwarden.dev", len(webhooks)+1), "/validate-delete", rules)
		guard.TimeoutSeconds = new(int32(deleteTimeoutSeconds))
		guard.NamespaceSelector = byName(metav1.LabelSelectorOpIn, sets.List(namespaces))
		guard.MatchConditions = []registrationv1.MatchCondition{{
			Name: namedCondition, Expression: "request.namespace + '/' + oldObject.metadata.name in [" + strings.Join(literals, ", ") + "]",
		}}
		webhooks = append(webhooks, guard)
	}
	return webhooks
}

// NamedPickers returns the picker Services that the webhooks guard by name.
func NamedPickers(webhooks []registrationv1.ValidatingWebhook) (pickers []kinds.Ref) {
	for _, webhook := range webhooks {
		for _, condition := range webhook.MatchConditions {
			if condition.Name == namedCondition {
				for _, match := range literalPattern.FindAllStringSubmatch(condition.Expression, -1) {
					pickers = append(pickers, kinds.ServiceKind.Ref(match[1], match[2]))
				}
			}
		}
	}
	return pickers
}

// literalPattern reads the namespace and the name back from a literal.
var literalPattern = regexp.MustCompile(`'([a-z0-9-]+)/([a-z0-9-]+)'`)

// literal needs no escapes, because the Service exists, and so both names are DNS labels.
func literal(picker kinds.Ref) string { return "'" + picker.Key().String() + "'" }
