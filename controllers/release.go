package controllers

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// ReleaseReconciler takes the finalizer off pools and picker Services, and is the only one that does.
// It may work on an object while ProtectionReconciler does, since each write is locked to the version that was judged.
type ReleaseReconciler struct {
	Client   client.Client
	Cache    *evidence.Cache
	Live     *evidence.Live
	Policy   policy.Policy
	Events   *events.Recorder
	Metrics  *metrics.Metrics
	Failures *health.Failures
	// Released is told of each object whose finalizer was removed.
	Released func(kinds.Ref)

	releases    *evidence.Releases
	lastRelease atomic.Pointer[time.Time]
}

// SetupWithManager adds the controller to a manager.
func (r *ReleaseReconciler) SetupWithManager(mgr manager.Manager) error {
	r.releases = evidence.NewReleases(r.Cache, r.Live.Users)
	return addFinalizerController(mgr, "release", r.Cache, r)
}

// Reconcile removes a finalizer that is due to go, or prepares for the release of an object that is held.
func (r *ReleaseReconciler) Reconcile(ctx context.Context, ref kinds.Ref) (reconcile.Result, error) {
	node, _ := r.Cache.Get(ref)
	if node == nil {
		r.forget(ref)
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, decideUntilWritten(ctx, r.Live, *node.Meta(), func(target kinds.Object) error {
		u := usageForMetadata(r.Cache, target)
		if r.Policy.RemovalDue(u) {
			err := r.release(ctx, u)
			if isFault(err) && r.Failures.Add(target, err) {
				r.Events.Warning(target, events.ReleaseFailed, "The finalizer stays: "+r.Failures.Cause(target))
			}
			return err
		}
		if r.Failures.Clear(ref); !r.Policy.Holds(u) {
			return nil
		}
		log.FromContext(ctx).V(1).Info("Holding", "reason", r.Policy.FinalizerReason(u))
		return r.releases.Gather(ctx, target)
	})
}

// release takes the finalizer off. That the cache says it can go is only a reason to find out.
func (r *ReleaseReconciler) release(ctx context.Context, cached graph.Usage) error {
	target, started := cached.Target, time.Now()
	u, err := r.confirm(ctx, cached)
	if err != nil {
		log.FromContext(ctx).V(1).Info("Keeping the finalizer", "reason", "its users could not be read")
		// The cause is not wrapped, or a 404 from a list would pass for a late cache.
		return errors.Join(ctx.Err(), errors.New("its users could not be read: "+err.Error()))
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
	r.Released(target.Ref)
	if target.Terminating() {
		r.lastRelease.Store(new(time.Now()))
		r.Metrics.Released(target.Kind, time.Since(started))
		r.Events.Normal(target, events.Released, "The finalizer was removed, and the delete can finish.")
		log.FromContext(ctx).Info("Released", "reason", reason)
	}
	return nil
}

// confirm returns a usage that is good for a release. In the mode none users do not matter, and only the mode is confirmed.
func (r *ReleaseReconciler) confirm(ctx context.Context, u graph.Usage) (_ graph.Usage, err error) {
	isNone := func() bool { return r.Policy.Protection(u.Target, u.Namespace).Mode == v1alpha1.ModeNone }
	if r.Policy.Exempt(u.Target) {
		return u, nil
	}
	if isNone() {
		if u.Namespace, err = r.Live.Namespace(ctx, u.Target.Namespace); err != nil || isNone() {
			return u, err
		}
	}
	return r.releases.Users(ctx, u.Target)
}

// Releasing reports whether a burst of releases is under way.
func (r *ReleaseReconciler) Releasing() bool {
	last := r.lastRelease.Load()
	return last != nil && time.Since(*last) < statusDelay
}

func (r *ReleaseReconciler) forget(ref kinds.Ref) {
	r.releases.Forget(ref)
	r.Failures.Clear(ref)
}
