package controllers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// ProtectionReconciler keeps the finalizer on pools and picker Services, and the role label on the latter.
type ProtectionReconciler struct {
	Client  client.Client
	Cache   *evidence.Cache
	Live    *evidence.Live
	Policy  policy.Policy
	Events  *events.Recorder
	Metrics *metrics.Metrics

	releases    *evidence.Releases
	pacer       pacer
	lastRelease atomic.Pointer[time.Time]
	// failing has the objects whose failed release has been reported.
	failing sync.Map
}

// SetupWithManager adds the controller to a manager.
func (r *ProtectionReconciler) SetupWithManager(mgr manager.Manager) error {
	r.releases = evidence.NewReleases(r.Cache, r.Live.Users)
	return builder.TypedControllerManagedBy[kinds.Ref](mgr).Named("protection").
		// Workers mostly wait for the API server, and those that wait together share one list.
		WithOptions(options(mgr.GetLogger().WithValues("controller", "protection"), 32)).
		WatchesRawSource(changes{Group: r.Cache.ForUsage(), subscribe: r.Cache.OnUsageChange}).
		Complete(retryingStale(r))
}

// Reconcile gives a pool or a Service the finalizer and the label that it should have.
func (r *ProtectionReconciler) Reconcile(ctx context.Context, ref kinds.Ref) (reconcile.Result, error) {
	node, _ := r.Cache.Get(ref)
	if node == nil {
		r.forget(ref)
		return reconcile.Result{}, nil
	}
	// Users matter only after a delete.
	if target := *node.Meta(); !target.Terminating() && !r.Policy.MetadataDue(graph.WithoutUsers(r.Cache, target)) {
		r.failing.Delete(ref)
		return reconcile.Result{}, nil
	}
	var wait time.Duration
	conflicted := false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		// What changed may be a delete or a pin, so the whole decision is made again.
		if conflicted {
			if node, err = r.Live.Get(ctx, ref); err != nil || node == nil {
				return err
			}
		}
		conflicted = true
		u := graph.Users(r.Cache, *node.Meta())
		if u.Target.HasFinalizer() && !r.Policy.WantedMetadata(u).Finalizer {
			return r.release(ctx, u)
		}
		wait, err = r.keep(ctx, u)
		return err
	})
	return after(wait), err
}

// keep adds what is missing. The cache is reason enough for that.
func (r *ProtectionReconciler) keep(ctx context.Context, u graph.Usage) (time.Duration, error) {
	target, wanted := u.Target, r.Policy.WantedMetadata(u)
	if r.Policy.MetadataDue(u) {
		// The object's owner may strip the finalizer or the label each time that it sees them.
		limit := maxRetryWait
		if u.InUse() && wanted.Finalizer && !target.HasFinalizer() {
			limit = writeInterval
		}
		content := fmt.Sprint(target.UID, wanted)
		if wait := r.pacer.beforeRepeating(target.Ref, content, limit); wait > 0 {
			log.FromContext(ctx).V(1).Info("Waiting to write the metadata", "reason", "another writer undid it", "wait", wait)
			return wait, nil
		}
		log.FromContext(ctx).V(1).Info("Writing the metadata", "finalizer", wanted.Finalizer, "role", wanted.Role, "reason", r.Policy.FinalizerReason(u))
		if err := kube.WriteMetadata(ctx, r.Client, target, wanted); err != nil {
			return 0, err
		}
		r.pacer.wrote(target.Ref, content)
	}
	if !r.Policy.Holds(u) {
		return 0, nil
	}
	log.FromContext(ctx).V(1).Info("Holding", "reason", r.Policy.FinalizerReason(u))
	return 0, r.releases.Gather(ctx, target)
}

// release takes the finalizer off. That the cache says it can go is only a reason to find out.
func (r *ProtectionReconciler) release(ctx context.Context, u graph.Usage) (err error) {
	target, started := u.Target, time.Now()
	if !r.Policy.Exempt(target) {
		if u, err = r.releases.Users(ctx, target); err != nil {
			log.FromContext(ctx).V(1).Info("Keeping the finalizer", "reason", "its users could not be read")
			if _, reported := r.failing.Swap(target.Ref, true); !reported && !errors.Is(err, context.Canceled) {
				r.Events.Warning(target, events.ReleaseFailed, "The finalizer stays until its users can be read: "+err.Error())
			}
			return err
		}
		r.failing.Delete(target.Ref)
	}
	wanted, reason := r.Policy.WantedMetadata(u), r.Policy.FinalizerReason(u)
	if wanted.Finalizer {
		log.FromContext(ctx).V(1).Info("Keeping the finalizer", "reason", reason)
		return errCacheBehind
	}
	log.FromContext(ctx).V(1).Info("Removing the finalizer", "reason", reason)
	if err := kube.WriteMetadata(ctx, r.Client, target, wanted); err != nil {
		return err
	}
	r.forget(target.Ref)
	if target.Terminating() {
		r.lastRelease.Store(new(time.Now()))
		r.Metrics.Released(target.Kind, time.Since(started))
		r.Events.Normal(target, events.Released, "The finalizer was removed, and the delete can finish.")
		log.FromContext(ctx).Info("Released", "reason", reason)
	}
	return nil
}

// Releasing reports whether a burst of releases is under way.
func (r *ProtectionReconciler) Releasing() bool {
	last := r.lastRelease.Load()
	return last != nil && time.Since(*last) < statusDelay
}

func (r *ProtectionReconciler) forget(ref kinds.Ref) {
	r.releases.Forget(ref)
	r.pacer.forget(ref)
	r.failing.Delete(ref)
}
