package pathhooks

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// meansAPool also lets the near misses of a reference through.
const meansAPool = `ref.?kind.orValue('').lowerAscii().startsWith('inferencepool') || ref.?group.orValue('').startsWith('inference.networking.')`

// references validates, in all but the exempt namespaces, the referrers that the first configuration does not name.
func references(like registrationv1.WebhookClientConfig, exempt []string) registrationv1.ValidatingWebhook {
	hook := webhook(like, "references.poolwarden.dev", "/validate-references", nil)
	hook.NamespaceSelector = byName(metav1.LabelSelectorOpNotIn, exempt)
	var condition strings.Builder
	for _, kind := range kinds.Referrers() {
		if !kind.Optional {
			continue
		}
		hook.Rules = append(hook.Rules, rule(kind, registrationv1.Create, kind.Plural), rule(kind, registrationv1.Update, kind.Plural))
		var tests []string
		for _, path := range slices.Concat(kind.Referrer.Backends, kind.Referrer.Mirrors, kind.Referrer.Authorizers) {
			tests = append(tests, namesAPool("object", strings.Split(path, ".")))
		}
		choose(&condition, kind, strings.Join(tests, " || "))
	}
	hook.MatchConditions = []registrationv1.MatchCondition{
		{Name: "spec-changed", Expression: "oldObject == null || oldObject.?spec != object.?spec"},
		{Name: "names-a-pool", Expression: condition.String() + "true"},
	}
	return hook
}

// namesAPool returns a CEL test of the references at the end of some steps from a value.
// It selects fields by index, since a field's name may be a reserved word or have a dash.
func namesAPool(value string, steps []string) string {
	name, isList := strings.CutSuffix(steps[0], "[]")
	value, rest := fmt.Sprintf("%s[?'%s']", value, name), steps[1:]
	switch {
	case isList && len(rest) > 0:
		item := fmt.Sprint("item", len(rest))
		return fmt.Sprintf("%s.orValue([]).exists(%s, %s)", value, item, namesAPool(item, rest))
	case isList:
		return fmt.Sprintf("%s.orValue([]).exists(ref, %s)", value, meansAPool)
	case len(rest) > 0:
		return namesAPool(value, rest)
	default:
		return fmt.Sprintf("[%s.orValue({})].exists(ref, %s)", value, meansAPool)
	}
}
