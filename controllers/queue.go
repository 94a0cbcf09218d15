package controllers

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
)

// errCacheBehind means that the API server knows something that a cache does not yet.
var errCacheBehind = errors.New("a cache is behind the API server")

const (
	// statusDelay lets a burst of changes, such as one kubectl apply, end in one status write.
	statusDelay = 100 * time.Millisecond
	// maxRetryWait is the longest backoff for anything but a contested status.
	maxRetryWait = time.Minute
	// routineRetries is how many times in a row acting on a late cache is not worth a line in the default log.
	routineRetries = 5
)

// options returns the settings that the controllers share.
func options(logger logr.Logger, workers int) controller.TypedOptions[kinds.Ref] {
	return controller.TypedOptions[kinds.Ref]{
		MaxConcurrentReconciles: workers,
		RateLimiter:             backoff(),
		ReconciliationTimeout:   30 * time.Second,
		// A cache that cannot sync fails the readiness probe. To exit as well would not help.
		CacheSyncTimeout: math.MaxInt64,
		LogConstructor: func(ref *kinds.Ref) logr.Logger {
			if ref == nil {
				return logger
			}
			return logger.WithValues("object", ref.String())
		},
	}
}

func backoff() workqueue.TypedRateLimiter[kinds.Ref] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[kinds.Ref](50*time.Millisecond, maxRetryWait)
}

// changes is a controller's source of work. The controller starts once the caches have synced.
type changes struct {
	kube.Group

	// kind limits the work to pools or to Services. Nil means both.
	kind *kinds.Kind
	// delay is the time from a change to its reconcile.
	delay     time.Duration
	subscribe func(enqueue func(kinds.Ref))
}

var _ source.TypedSyncingSource[kinds.Ref] = changes{}

func (c changes) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[kinds.Ref]) error {
	c.subscribe(func(ref kinds.Ref) {
		if c.kind == nil || c.kind == ref.Kind {
			queue.AddAfter(ref, c.delay)
		}
	})
	return nil
}

// WaitForSync does not take a shutdown for a failure.
func (c changes) WaitForSync(ctx context.Context) error {
	if err := c.Group.WaitForSync(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// retryingStale retries the errors that come of acting on a late cache. They are
// routine, so they are not counted as errors, and are logged by default only if they persist.
func retryingStale(r reconcile.TypedReconciler[kinds.Ref]) reconcile.TypedReconciler[kinds.Ref] {
	retries := backoff()
	return reconcile.TypedFunc[kinds.Ref](func(ctx context.Context, ref kinds.Ref) (reconcile.Result, error) {
		result, err := r.Reconcile(ctx, ref)
		switch {
		case err == nil:
			retries.Forget(ref)
			return result, nil
		case !isStale(err):
			return reconcile.Result{}, err
		case retries.NumRequeues(ref) < routineRetries:
			log.FromContext(ctx).V(1).Info("Will try again", "reason", err.Error())
		default:
			log.FromContext(ctx).Info("Still trying", "attempts", retries.NumRequeues(ref)+1, "reason", err.Error())
		}
		// An event usually follows, but not for an object that comes and goes while a watch is down.
		return reconcile.Result{RequeueAfter: retries.When(ref)}, nil
	})
}

func isStale(err error) bool {
	return errors.Is(err, errCacheBehind) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// isFault tells an error that someone may have to mend from a late cache and from a shutdown.
func isFault(err error) bool {
	return err != nil && !isStale(err) && !errors.Is(err, context.Canceled)
}

// after asks for another reconcile after the shortest of some waits, of which 0 means never.
func after(waits ...time.Duration) (result reconcile.Result) {
	for _, wait := range waits {
		if wait > 0 && (result.RequeueAfter == 0 || wait < result.RequeueAfter) {
			result.RequeueAfter = wait
		}
	}
	return result
}
