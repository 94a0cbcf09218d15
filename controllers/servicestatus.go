package controllers

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// ServiceStatusReconciler keeps InUse and DeletionBlocked on picker Services, and on no others.
type ServiceStatusReconciler struct {
	Client client.Client
	Cache  *evidence.Cache
	Policy policy.Policy
	Events *events.Recorder
	Health *health.State

	pacer pacer
}

// SetupWithManager adds the controller to a manager.
func (r *ServiceStatusReconciler) SetupWithManager(mgr manager.Manager) error {
	return builder.TypedControllerManagedBy[kinds.Ref](mgr).Named("service-status").
		WithOptions(options(mgr.GetLogger().WithValues("controller", "service-status"), 4)).
		WatchesRawSource(changes{Group: r.Cache.ForUsage(), kind: kinds.ServiceKind, delay: statusDelay, subscribe: r.subscribe}).
		Complete(retryingStale(r))
}

func (r *ServiceStatusReconciler) subscribe(enqueue func(kinds.Ref)) {
	r.Cache.OnUsageChange(enqueue)
	r.Health.Marks.OnChange(enqueue)
	r.Health.Releases.OnChange(enqueue)
}

// Reconcile writes a Service's conditions.
func (r *ServiceStatusReconciler) Reconcile(ctx context.Context, ref kinds.Ref) (reconcile.Result, error) {
	service := graph.Get[*kinds.Service](r.Cache, ref)
	if service == nil {
		r.pacer.forget(ref)
		return reconcile.Result{}, nil
	}
	u := graph.Users(r.Cache, service.Object)
	var wanted, conditions []metav1.Condition
	// A former picker keeps its conditions while they explain why it is still there.
	if u.Managed() || (r.Policy.Releases(u) && r.Health.Failing(service.Object)) {
		wanted = r.Policy.Conditions(u, r.Health.WithFailedRelease(service.Object, service.Conditions), time.Now())
		conditions = v1alpha1.MergeConditions(service.Conditions, wanted...)
	} else if len(service.Conditions) == 0 {
		r.pacer.forget(ref)
	}
	if !equality.Semantic.DeepEqual(conditions, service.Conditions) {
		wait, err := r.pacer.writeStatus(ctx, ref, r.Policy.MetadataDue(u) && !r.Health.Failing(service.Object), fmt.Sprint(service.UID, wanted), func() error {
			return kube.WriteServiceConditions(ctx, r.Client, service, conditions)
		})
		if wait > 0 || err != nil {
			return after(wait), err
		}
		r.Events.Transitions(ctx, service.Object, service.Conditions, conditions)
	}
	return after(policy.RefusalExpiresIn(conditions, time.Now())), nil
}
