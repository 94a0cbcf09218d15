package controllers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
	"github.com/poolwarden/poolwarden/internal/write"
)

// protection keeps the finalizer on pools and picker Services, and the role label on the latter.
type protection struct {
	*Config

	evidence *usage.Evidence
	pacer    *pacer
	// failing has the objects whose failed release has been reported.
	failing sync.Map
}

func setupProtection(mgr manager.Manager, config *Config) error {
	r := &protection{Config: config, evidence: usage.NewEvidence(config.Cache, config.Live), pacer: newPacer()}
	// Workers mostly wait for the API server, and those that wait together share one list.
	return loop{name: "protection", workers: 32, needs: r.Cache.Group, watch: r.Cache.OnChange, reconcile: r.reconcile}.addTo(mgr)
}

func (r *protection) reconcile(ctx context.Context, ref refs.Ref) (after time.Duration, err error) {
	target, found := usage.Target(r.Cache, ref)
	if !found {
		r.forget(ref)
		return 0, nil
	}
	if !target.Terminating() && !r.marksDue(usage.WithoutUsers(r.Cache, target)) {
		r.failing.Delete(ref)
		return 0, nil // users matter only after a delete
	}
	conflicted := false
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		// What changed may be a delete or a pin, so the whole decision is made again.
		if conflicted {
			if target, found, err = r.Live.Target(ctx, ref); err != nil || !found {
				return err
			}
		}
		conflicted = true
		u := usage.Of(r.Cache, target)
		if target.HasFinalizer() && !r.Policy.Marks(u).Finalizer {
			return r.release(ctx, u)
		}
		after, err = r.keep(ctx, u)
		return err
	})
	return after, err
}

// keep adds what is missing. The cache is reason enough for that.
func (r *protection) keep(ctx context.Context, u policy.Usage) (time.Duration, error) {
	target, marks := u.Target, r.Policy.Marks(u)
	if r.marksDue(u) {
		// The object's owner may strip our marks each time that it sees them.
		limit := maxRetryWait
		if u.InUse() && marks.Finalizer && !target.HasFinalizer() {
			limit = writeInterval
		}
		content := fmt.Sprint(target.UID, marks)
		if wait := r.pacer.beforeRepeating(target.Ref, content, limit); wait > 0 {
			return wait, nil
		}
		if err := write.Marks(ctx, r.Client, target, marks); err != nil {
			return 0, err
		}
		r.pacer.wrote(target.Ref, content)
	}
	if !r.Policy.Holds(u) {
		return 0, nil
	}
	return 0, r.evidence.Gather(ctx, target)
}

// release takes the finalizer off. That the cache says it can go is only a reason to find out.
func (r *protection) release(ctx context.Context, u policy.Usage) (err error) {
	target, started := u.Target, time.Now()
	if !r.Policy.Exempt(target) {
		if u, err = r.evidence.Usage(ctx, target); err != nil {
			if _, reported := r.failing.Swap(target.Ref, true); !reported && !errors.Is(err, context.Canceled) {
				r.Events.Warning(target.Object, events.ReleaseFailed, "The finalizer stays until its users can be read: "+err.Error())
			}
			return err
		}
		r.failing.Delete(target.Ref)
	}
	marks := r.Policy.Marks(u)
	if marks.Finalizer {
		return errCacheBehind
	}
	if err := write.Marks(ctx, r.Client, target, marks); err != nil {
		return err
	}
	r.forget(target.Ref)
	if target.Terminating() {
		r.lastRelease.Store(new(time.Now()))
		r.Metrics.Released(target.Kind, time.Since(started))
		r.Events.Normal(target.Object, events.Released, "The finalizer was removed, and the delete can finish.")
		log.FromContext(ctx).Info("Released")
	}
	return nil
}

func (r *protection) forget(ref refs.Ref) {
	r.evidence.Forget(ref)
	r.pacer.forget(ref)
	r.failing.Delete(ref)
}
