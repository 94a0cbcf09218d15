package controllers

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// ProtectionReconciler puts the finalizer on pools and picker Services, and keeps the role label on the latter.
// The cache is reason enough for that, so it never lists, and never waits behind a release, which does.
type ProtectionReconciler struct {
	Client   client.Client
	Cache    *evidence.Cache
	Live     *evidence.Live
	Policy   policy.Policy
	Failures *health.Failures

	pacer pacer
}

// SetupWithManager adds the controller to a manager.
func (r *ProtectionReconciler) SetupWithManager(mgr manager.Manager) error {
	return addFinalizerController(mgr, "protection", r.Cache, r)
}

// Reconcile gives a pool or a Service the finalizer and the label that it lacks.
func (r *ProtectionReconciler) Reconcile(ctx context.Context, ref kinds.Ref) (reconcile.Result, error) {
	node, _ := r.Cache.Get(ref)
	if node == nil {
		r.Forget(ref)
		return reconcile.Result{}, nil
	}
	var wait time.Duration
	err := decideUntilWritten(ctx, r.Live, *node.Meta(), func(target kinds.Object) (err error) {
		u := usageForMetadata(r.Cache, target)
		if !r.Policy.MetadataDue(u) || r.Policy.RemovalDue(u) {
			r.Failures.Clear(ref)
			return nil
		}
		wait, err = r.mark(ctx, graph.Users(r.Cache, target), r.Policy.WantedMetadata(u))
		return err
	})
	return after(wait), err
}

// mark writes metadata that keeps the finalizer if the target has it, or returns how long to wait.
func (r *ProtectionReconciler) mark(ctx context.Context, u graph.Usage, wanted kinds.ManagedMetadata) (time.Duration, error) {
	// The object's owner may strip the finalizer or the label each time that it sees them.
	target, limit := u.Target, maxRetryWait
	if u.InUse() && wanted.Finalizer && !target.HasFinalizer() {
		limit = writeInterval
	}
	content := fmt.Sprint(target.UID, wanted)
	if wait := r.pacer.beforeRepeating(target.Ref, content, limit); wait > 0 {
		log.FromContext(ctx).V(1).Info("Waiting to write the metadata", "reason", "another writer undid it", "wait", wait)
		return wait, nil
	}
	log.FromContext(ctx).V(1).Info("Writing the metadata", "finalizer", wanted.Finalizer, "role", wanted.Role, "reason", r.Policy.FinalizerReason(u))
	err := kube.WriteMetadata(ctx, r.Client, target, wanted)
	if err == nil {
		r.pacer.wrote(target.Ref, content)
	} else if isFault(err) {
		r.Failures.Add(target, err)
	}
	return 0, err
}

// Forget drops what is remembered of an object, so that to mark it again is not taken for a fight with another writer.
func (r *ProtectionReconciler) Forget(ref kinds.Ref) {
	r.pacer.forget(ref)
	r.Failures.Clear(ref)
}
