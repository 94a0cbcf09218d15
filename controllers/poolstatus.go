package controllers

import (
	"context"
	"encoding/json"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/status"
)

// PoolStatusReconciler keeps poolwarden's entries in each pool's status.parents.
type PoolStatusReconciler struct {
	Client client.Client
	Cache  *evidence.Cache
	Policy policy.Policy
	// When says which pools get the entry with InUse and DeletionBlocked.
	When policy.When
	// GatewayControllers are those on whose behalf to write an entry for each Gateway.
	GatewayControllers []string

	pacer pacer
}

// SetupWithManager adds the controller to a manager.
func (r *PoolStatusReconciler) SetupWithManager(mgr manager.Manager) error {
	return builder.TypedControllerManagedBy[kinds.Ref](mgr).Named("pool-status").
		WithOptions(options(mgr.GetLogger().WithValues("controller", "pool-status"), 4)).
		WatchesRawSource(changes{Group: r.Cache.Group, kind: kinds.PoolKind, delay: statusDelay, subscribe: r.subscribe}).
		Complete(retryingStale(r))
}

func (r *PoolStatusReconciler) subscribe(enqueue func(kinds.Ref)) {
	r.Cache.OnUsageChange(enqueue)
	if r.When == policy.WhileInUse {
		r.Cache.OnPathChange(enqueue, kinds.PoolUsageKind) // Refusals are noted there.
	}
	if len(r.GatewayControllers) > 0 {
		r.Cache.OnPathChange(enqueue, append(kinds.Referrers(), kinds.ServiceKind, kinds.GatewayKind, kinds.ListenerSetKind)...)
	}
}

// Reconcile edits a pool's status.parents.
func (r *PoolStatusReconciler) Reconcile(ctx context.Context, ref kinds.Ref) (reconcile.Result, error) {
	pool := graph.Get[*kinds.Pool](r.Cache, ref)
	if pool == nil {
		r.pacer.forget(ref)
		return reconcile.Result{}, nil
	}
	u := graph.Users(r.Cache, pool.Object)
	var wanted []inferencev1.ParentStatus
	if r.Policy.Applies(r.When, u) {
		wanted = append(wanted, status.UsageEntry(pool, r.Policy.Conditions(u, graph.Record(r.Cache, pool.Object).Conditions, time.Now())...))
	}
	wanted = append(wanted, status.GatewayEntries(r.Cache, pool, u.Routes, r.GatewayControllers)...)
	edit := status.EditParents(pool.Parents, wanted, len(r.GatewayControllers) > 0)
	if edit.Empty() {
		return reconcile.Result{}, nil
	}
	encoded, err := json.Marshal(wanted)
	if err != nil {
		return reconcile.Result{}, err
	}
	wait, err := r.pacer.writeStatus(ctx, ref, r.Policy.MetadataDue(u), string(pool.UID)+string(encoded), func() error {
		log.FromContext(ctx).V(1).Info("Editing status.parents", "reason", "our entries differ", "entries", len(wanted))
		return kube.WriteParents(ctx, r.Client, pool, edit)
	})
	return after(wait), err
}
