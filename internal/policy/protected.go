package policy

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Health is what the operator has found out about its own working.
type Health struct {
	// Rejection returns why the finalizer cannot be added to an object, or "".
	Rejection func(kinds.Object) string
	// Webhooks is about the first webhook configuration, and PathWebhooks about the second.
	Webhooks, PathWebhooks Finding
}

// Finding is the result of a check. The zero value is that of one that has not been made.
type Finding struct {
	Checked bool
	// Reason is one of Protected's, and Message has the cause and the fix. Both are empty if all is well.
	Reason, Message string
}

func fault(reason, format string, args ...any) Finding {
	return Finding{Checked: true, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

const reinstall = "Apply this release's manifests again, or run helm upgrade."

// WebhooksOff is the finding of an operator that was told to serve no webhooks.
func WebhooksOff() Finding {
	return fault(v1alpha1.ReasonWebhookMissing, "The operator runs with --webhooks=false, so a delete is held and not refused. Turn the webhooks on, or choose the mode hold.")
}

// WebhooksMissing is the finding that the API server has not been told to ask about deletes.
func WebhooksMissing(cause error) Finding {
	return fault(v1alpha1.ReasonWebhookMissing, "A delete is held and not refused, because the webhook is not installed: %s. %s", text.OneLine(cause.Error()), reinstall)
}

// WebhooksUnreachable is the finding that the API server asks, and gets no answer.
func WebhooksUnreachable(cause error) Finding {
	return fault(v1alpha1.ReasonWebhookUnreachable, "Every protected delete fails, in use or not, because the API server cannot call the webhook: %s. "+
		"Let the control plane reach the operator's Pods on their webhook port, and check the caBundle.", text.OneLine(cause.Error()))
}

// WebhooksUnknown is the finding that the probe itself does not get through.
func WebhooksUnknown(cause error) Finding {
	return fault(v1alpha1.ReasonPending, "Whether the API server reaches the webhook is not known, because the dry run that tests it failed: %s", text.OneLine(cause.Error()))
}

// PathWebhooksMissing is the finding that the second configuration cannot be filled in.
func PathWebhooksMissing(cause error) Finding {
	return fault(v1alpha1.ReasonWebhookMissing, "Only the pool and its picker Service are guarded, and not the rest of the serving path: %s. %s", text.OneLine(cause.Error()), reinstall)
}

// Protected returns whether a delete of a pool, or of what it needs, gets the answer that its mode promises.
// A new leader knows nothing at first, so until it has looked, what was published before stands.
func (p Policy) Protected(g graph.Graph, pool *kinds.Pool, health Health, before []metav1.Condition) metav1.Condition {
	const conditionType = v1alpha1.ConditionProtected
	published, namespace := meta.FindStatusCondition(before, conditionType), namespaceOf(g, pool.Object)
	targets := []kinds.Object{pool.Object}
	if picker := graph.Picker(g, pool); picker != nil {
		targets = append(targets, picker.Object)
	}
	var findings, chosen []Finding
	for _, target := range targets {
		if mode := p.Protection(target, namespace).Mode; mode != v1alpha1.ModeNone {
			findings = append(findings, finalizerFinding(target, health, published))
			findings = append(findings, needsOfMode(g, mode, health)...)
		} else {
			chosen = append(chosen, fault(v1alpha1.ReasonModeNone, "The mode of %s is none, so it can be deleted while in use.", target))
		}
	}
	// A fault matters more than a choice.
	findings = append(findings, chosen...)
	first := slices.IndexFunc(findings, func(f Finding) bool { return f.Reason != "" && f.Reason != v1alpha1.ReasonPending })
	switch unchecked := slices.ContainsFunc(findings, func(f Finding) bool { return !f.Checked }); {
	case unchecked && published != nil && (first < 0 || published.Status == metav1.ConditionFalse):
		return *published
	case first >= 0:
		return Condition(conditionType, false, findings[first].Reason, findings[first].Message)
	case unchecked || health.Webhooks.Reason == v1alpha1.ReasonPending:
		return Unknown(conditionType, v1alpha1.ReasonPending, cmp.Or(health.Webhooks.Message, "The webhooks have not been checked yet."))
	default:
		return Condition(conditionType, true, v1alpha1.ReasonProtected, "A delete gets the answer that the mode promises.")
	}
}

func finalizerFinding(target kinds.Object, health Health, published *metav1.Condition) Finding {
	if target.HasFinalizer() || target.Terminating() {
		return Finding{Checked: true}
	}
	if cause := health.Rejection(target); cause != "" {
		return fault(v1alpha1.ReasonFinalizerRejected, "The finalizer cannot be added to %s, so nothing would hold it: %s. Let the operator's ServiceAccount patch its metadata.", target, cause)
	}
	// The finalizer is on its way, unless an earlier leader found that it is not.
	return Finding{Checked: published == nil || published.Reason != v1alpha1.ReasonFinalizerRejected}
}

// needsOfMode returns the findings about all that a mode depends on, besides the finalizer.
func needsOfMode(g graph.Graph, mode v1alpha1.Mode, health Health) []Finding {
	strict, findings := mode == v1alpha1.ModeStrict, []Finding{health.Webhooks}
	if mode == v1alpha1.ModeHold && health.Webhooks.Reason == v1alpha1.ReasonWebhookMissing {
		findings = nil // The finalizer alone holds an object.
	}
	if strict {
		findings = append(findings, health.PathWebhooks)
	}
	for _, kind := range kinds.All() {
		needed := kind.Referrer != nil || kind == kinds.GrantKind || (strict && kind.Cached && kind.Guard.OnDelete != "")
		if !needed {
			continue
		}
		if err := g.Need(graph.Source{Kind: kind}); err != nil {
			return append(findings, fault(v1alpha1.ReasonReferrerUnreadable, "A delete cannot be judged by the %s, which cannot be read: %s. %s", kind.Plural, text.OneLine(err.Error()), reinstall))
		}
	}
	return findings
}
