package controllers

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/policy"
)

const (
	// probeInterval is the time between two probes. No event tells of a new firewall rule.
	probeInterval = 30 * time.Second
	// probeGrace is how long probes may fail, as they do until a new Pod is ready, and probeRetry the time between two that fail.
	probeGrace, probeRetry = 10 * time.Second, time.Second
)

// webhookHealthKey is the controller's only item of work.
var webhookHealthKey = pathWebhooksKey.Kind.Ref("", names.WebhookConfiguration)

// WebhookHealthReconciler keeps finding out whether the API server asks the operator about deletes.
type WebhookHealthReconciler struct {
	Clientset kubernetes.Interface
	// Caches must sync before any replica is ready to be called.
	Caches kube.Group
	// Namespace is the operator's own.
	Namespace string
	Check     *health.Check
	// OnConfigurationChange subscribes to changes of the first webhook configuration.
	OnConfigurationChange func(handle func())

	failingSince time.Time
}

// SetupWithManager adds the controller to a manager.
func (r *WebhookHealthReconciler) SetupWithManager(mgr manager.Manager) error {
	return builder.TypedControllerManagedBy[kinds.Ref](mgr).Named("webhook-health").
		WithOptions(options(mgr.GetLogger().WithValues("controller", "webhook-health"), 1)).
		WatchesRawSource(changes{Group: r.Caches, subscribe: func(enqueue func(kinds.Ref)) {
			r.OnConfigurationChange(func() { enqueue(webhookHealthKey) })
			enqueue(webhookHealthKey)
		}}).
		Complete(r)
}

// Reconcile probes once.
func (r *WebhookHealthReconciler) Reconcile(ctx context.Context, _ kinds.Ref) (reconcile.Result, error) {
	finding, err := health.Probe(ctx, r.Clientset, r.Namespace)
	if errors.Is(err, health.ErrNoProbe) {
		finding = policy.Finding{Checked: true} // The webhooks are installed, and no more can be known.
	} else if err != nil {
		return reconcile.Result{}, err
	}
	unreachable := finding.Reason == v1alpha1.ReasonWebhookUnreachable
	if !unreachable && finding.Reason != v1alpha1.ReasonPending {
		r.failingSince = time.Time{}
	} else if r.failingSince.IsZero() {
		r.failingSince = time.Now()
	}
	if time.Since(r.failingSince) < probeGrace {
		return after(probeRetry), nil
	}
	r.report(ctx, finding)
	if unreachable {
		return after(probeRetry), nil
	}
	return after(probeInterval), nil
}

// report keeps the first message for each reason. An error may name a new port each time, and a new message is a write to every PoolUsage.
func (r *WebhookHealthReconciler) report(ctx context.Context, finding policy.Finding) {
	if last := r.Check.Finding(); last.Checked && last.Reason == finding.Reason {
		return
	}
	if r.Check.Set(finding); finding.Reason == "" {
		log.FromContext(ctx).Info("The webhooks are in order")
	} else {
		log.FromContext(ctx).Error(errors.New(finding.Message), "The webhooks are not in order", "reason", finding.Reason)
	}
}
