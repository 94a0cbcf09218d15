package policy_test

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// unreadable is a graph that cannot read one kind.
type unreadable struct {
	graph.Graph

	kind *kinds.Kind
}

func (g unreadable) Need(source graph.Source) error {
	if source.Kind == g.kind {
		return errors.New("forbidden")
	}
	return nil
}

func TestProtected(t *testing.T) {
	const yes, no, unknown = metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown
	fine, cause := policy.Finding{Checked: true}, errors.New("the cause")
	was := func(reason string) []metav1.Condition {
		return []metav1.Condition{policy.Condition(v1alpha1.ConditionProtected, reason == v1alpha1.ReasonProtected, reason, "")}
	}
	for name, test := range map[string]struct {
		pool, picker []fact
		webhooks     policy.Finding
		rejection    string
		unreadable   *kinds.Kind
		before       []metav1.Condition
		status       metav1.ConditionStatus
		reason       string
	}{
		"all is well":                    {webhooks: fine, status: yes, reason: "Protected"},
		"only the picker is in none":     {picker: []fact{mode("none")}, webhooks: fine, status: no, reason: "ModeNone"},
		"a fault comes before a choice":  {pool: []fact{mode("none")}, webhooks: policy.WebhooksOff(), status: no, reason: "WebhookMissing"},
		"the finalizer is on its way":    {picker: []fact{noFinalizer}, webhooks: fine, status: yes, reason: "Protected"},
		"the finalizer is rejected":      {picker: []fact{noFinalizer}, webhooks: fine, rejection: "no", status: no, reason: "FinalizerRejected"},
		"only the label is rejected":     {webhooks: fine, rejection: "no", status: yes, reason: "Protected"},
		"a route cannot be read":         {webhooks: fine, unreadable: kinds.GRPCRouteKind, status: no, reason: "ReferrerUnreadable"},
		"refuse needs no Gateways":       {webhooks: fine, unreadable: kinds.GatewayKind, status: yes, reason: "Protected"},
		"strict does":                    {pool: []fact{mode("strict")}, webhooks: fine, unreadable: kinds.GatewayKind, status: no, reason: "ReferrerUnreadable"},
		"nothing has been checked":       {status: unknown, reason: "Pending"},
		"the probe does not get through": {webhooks: policy.WebhooksUnknown(cause), before: was("Protected"), status: unknown, reason: "Pending"},
		"a new leader keeps True":        {before: was("Protected"), status: yes, reason: "Protected"},
		"a new leader keeps False":       {before: was("WebhookUnreachable"), status: no, reason: "WebhookUnreachable"},
		"a new leader keeps a rejection": {picker: []fact{noFinalizer}, webhooks: fine, before: was("FinalizerRejected"), status: no, reason: "FinalizerRejected"},
		"a new leader sees none at once": {pool: []fact{mode("none")}, before: was("Protected"), status: no, reason: "ModeNone"},
	} {
		t.Run(name, func(t *testing.T) {
			g, llama := &graph.Memory{}, &kinds.Pool{Object: pool(test.pool...).Target, Picker: &kinds.Picker{Kind: "Service", Name: "epp"}}
			g.Put(llama, &kinds.Service{Object: service(test.picker...).Target})
			health := policy.Health{Rejection: func(kinds.Object) string { return test.rejection }, Webhooks: test.webhooks, PathWebhooks: fine}
			if got := defaults.Protected(unreadable{g, test.unreadable}, llama, health, test.before); got.Status != test.status || got.Reason != test.reason {
				t.Errorf("got %s %s (%s), want %s %s", got.Status, got.Reason, got.Message, test.status, test.reason)
			}
		})
	}
}
