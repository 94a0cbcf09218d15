package controllers

import (
	"context"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
	"github.com/poolwarden/poolwarden/internal/write"
)

// protection keeps the finalizer on pools and picker Services, and the role label on the latter.
type protection struct {
	*Config

	evidence *usage.Evidence
}

func setupProtection(mgr manager.Manager, config *Config) error {
	r := &protection{Config: config, evidence: usage.NewEvidence(config.Cache, config.Live)}
	// Workers mostly wait for the API server, and those that wait together share one list.
	return loop{name: "protection", workers: 32, needs: r.Cache.Group, watch: r.Cache.OnChange, reconcile: r.reconcile}.addTo(mgr)
}

func (r *protection) reconcile(ctx context.Context, ref refs.Ref) (time.Duration, error) {
	target, found := usage.Target(r.Cache, ref)
	if !found {
		r.evidence.Forget(ref)
		return 0, nil
	}
	conflicted := false
	return 0, retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		// What changed may be a delete or a pin, so the whole decision is made again.
		if conflicted {
			if target, found, err = r.Live.Target(ctx, ref); err != nil || !found {
				return err
			}
		}
		conflicted = true
		return r.mark(ctx, target)
	})
}

func (r *protection) mark(ctx context.Context, target refs.Target) error {
	marks := r.Policy.Marks(usage.Of(r.Cache, target))
	if marks.Finalizer || !target.HasFinalizer() {
		if err := write.Marks(ctx, r.Client, target, marks); err != nil || !marks.Finalizer {
			return err
		}
		return r.evidence.Gather(ctx, target)
	}

	// The cache says that the finalizer can go, which is only a reason to find out.
	started := time.Now()
	if !r.Policy.Exempt(target) {
		u, err := r.evidence.Usage(ctx, target)
		if err != nil {
			r.Events.Warning(target.Object, events.ReleaseFailed, "The finalizer stays until its users can be read: "+err.Error())
			return err
		}
		if marks = r.Policy.Marks(u); marks.Finalizer {
			return errCacheBehind
		}
	}
	if err := write.Marks(ctx, r.Client, target, marks); err != nil {
		return err
	}
	r.evidence.Forget(target.Ref)
	if target.Terminating() {
		r.Metrics.Released(target.Kind, time.Since(started))
		r.Events.Normal(target.Object, events.Released, "The finalizer was removed, and the delete can finish.")
		log.FromContext(ctx).Info("Released")
	}
	return nil
}
