// Package pathhooks says what goes into the second webhook configuration. The
// install ships that empty, because which namespaces it covers changes with the routes.
package pathhooks

import (
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// timeoutSeconds is how long a request waits for an operator that does not answer.
const timeoutSeconds = 3

// notHousekeeping keeps the garbage collector and the namespace controller away. They only finish what was admitted before.
const notHousekeeping = `!(request.userInfo.username in ['system:kube-controller-manager', ` +
	`'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:namespace-controller'])`

// scaledToZeroByAPerson also keeps autoscalers away, which run as service accounts.
const scaledToZeroByAPerson = `object.spec.?replicas.orValue(0) == 0 && !request.userInfo.username.startsWith('system:serviceaccount:')`

// Desired returns the guard of the namespaces that hold a part of some path, and the check of references. They call
// the operator as one of the first configuration's does. Every default is spelled out, so that the result can be compared.
func Desired(like registrationv1.WebhookClientConfig, namespaces []string, operatorNamespace string) []registrationv1.ValidatingWebhook {
	exempt := []string{metav1.NamespaceSystem, operatorNamespace}
	namespaces = slices.DeleteFunc(slices.Clone(namespaces), func(name string) bool { return slices.Contains(exempt, name) })
	if len(namespaces) == 0 {
		return []registrationv1.ValidatingWebhook{references(like, exempt)}
	}
	rules, condition := guards()
	guard := webhook(like, "path.poolwarden.dev", "/validate-path", rules)
	// The selector also applies to a Namespace itself, and to no other object that is cluster-scoped.
	guard.NamespaceSelector = byName(metav1.LabelSelectorOpIn, namespaces)
	guard.MatchConditions = []registrationv1.MatchCondition{{Name: "not-housekeeping", Expression: notHousekeeping}, {Name: "may-cut-a-route", Expression: condition}}
	return []registrationv1.ValidatingWebhook{guard, modeChanges(guard), references(like, exempt)}
}

// webhook returns a webhook that fails open.
func webhook(like registrationv1.WebhookClientConfig, name, path string, rules []registrationv1.RuleWithOperations) registrationv1.ValidatingWebhook {
	config := like.DeepCopy()
	config.Service.Path = &path
	return registrationv1.ValidatingWebhook{
		Name: name, ClientConfig: *config, Rules: rules, AdmissionReviewVersions: []string{"v1"},
		FailurePolicy: new(registrationv1.Ignore), MatchPolicy: new(registrationv1.Equivalent),
		SideEffects: new(registrationv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(timeoutSeconds)),
		NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{},
	}
}

func byName(operator metav1.LabelSelectorOperator, namespaces []string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: operator, Values: namespaces}}}
}

func rule(kind *kinds.Kind, operation registrationv1.OperationType, resources ...string) registrationv1.RuleWithOperations {
	return registrationv1.RuleWithOperations{
		Operations: []registrationv1.OperationType{operation},
		Rule:       registrationv1.Rule{APIGroups: []string{kind.Group}, APIVersions: kind.Versions, Resources: resources, Scope: new(registrationv1.AllScopes)},
	}
}

// choose adds a kind's condition to a chain of choices that ends in true for every other kind.
func choose(chain *strings.Builder, kind *kinds.Kind, condition string) {
	if condition != "true" {
		fmt.Fprintf(chain, "request.resource.resource == '%s' && request.resource.group == '%s' ? (%s) : ", kind.Plural, kind.Group, condition)
	}
}

// guards returns the rules for every guarded kind, and one condition that picks each kind's own.
func guards() (rules []registrationv1.RuleWithOperations, condition string) {
	var deletes, edits strings.Builder
	var crds []string
	for _, kind := range kinds.All() {
		guard := kind.Guard
		if guard.OnDelete != "" {
			rules = append(rules, rule(kind, registrationv1.Delete, kind.Plural))
			choose(&deletes, kind, guard.OnDelete)
		}
		if guard.OnDelete != "" && !kind.BuiltIn {
			crds = append(crds, "'"+kind.CRD().Name+"'")
		}
		if guard.OnEdit != "" {
			rules = append(rules, rule(kind, registrationv1.Update, kind.Plural))
			choose(&edits, kind, guard.OnEdit)
		}
		if guard.Scalable {
			rules = append(rules, rule(kind, registrationv1.Update, kind.Plural+"/scale"))
		}
	}
	// Deleting a CRD deletes its objects without asking any webhook.
	rules = append(rules, rule(kinds.CRDKind, registrationv1.Delete, kinds.CRDKind.Plural))
	choose(&deletes, kinds.CRDKind, "oldObject.metadata.name in ["+strings.Join(crds, ", ")+"]")
	return rules, fmt.Sprintf("request.operation == 'DELETE' ? (%strue) : request.kind.kind == 'Scale' ? (%s) : (%strue)", &deletes, scaledToZeroByAPerson, &edits)
}
