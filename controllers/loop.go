package controllers

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// errCacheBehind means that the API server knows something that a cache does not yet.
var errCacheBehind = errors.New("a cache is behind the API server")

const (
	// statusDelay lets a burst of changes, such as one kubectl apply, end in one status write.
	statusDelay = 100 * time.Millisecond
	// maxRetryWait is the longest backoff for anything but a contested status.
	maxRetryWait = time.Minute
)

// loop is what the controllers have in common.
type loop struct {
	name string
	// kind limits the loop to pools or to Services. Empty means both.
	kind    refs.Kind
	workers int
	// delay is the time from a change to its reconcile.
	delay time.Duration
	// needs are the caches that must have synced before the first reconcile.
	needs informer.Group
	// watch subscribes to changes.
	watch func(enqueue func(refs.Ref))
	// reconcile returns when to look again without a change, or 0.
	reconcile func(ctx context.Context, ref refs.Ref) (time.Duration, error)
}

func (l loop) addTo(mgr manager.Manager) error {
	logger, stale := mgr.GetLogger().WithValues("controller", l.name), backoff()
	c, err := controller.NewTyped(l.name, mgr, controller.TypedOptions[refs.Ref]{
		MaxConcurrentReconciles: l.workers,
		RateLimiter:             backoff(),
		LogConstructor: func(ref *refs.Ref) logr.Logger {
			if ref == nil {
				return logger
			}
			return logger.WithValues("object", *ref)
		},
		Reconciler: reconcile.TypedFunc[refs.Ref](func(ctx context.Context, ref refs.Ref) (reconcile.Result, error) {
			if l.needs.WaitForSync(ctx) != nil {
				return reconcile.Result{}, nil // shutting down
			}
			ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			after, err := l.reconcile(ctx, ref)
			if isStale(err) {
				// An event usually follows, but not for an object that comes and goes while a watch is down.
				return reconcile.Result{RequeueAfter: stale.When(ref)}, nil
			} else if err != nil {
				return reconcile.Result{}, err
			}
			stale.Forget(ref)
			return reconcile.Result{RequeueAfter: after}, nil
		}),
	})
	if err != nil {
		return err
	}
	return c.Watch(source.TypedFunc[refs.Ref](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[refs.Ref]) error {
		l.watch(func(ref refs.Ref) {
			if l.kind == "" || l.kind == ref.Kind {
				queue.AddAfter(ref, l.delay)
			}
		})
		return nil
	}))
}

func backoff() workqueue.TypedRateLimiter[refs.Ref] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[refs.Ref](50*time.Millisecond, maxRetryWait)
}

// isStale recognizes the errors that come of acting on a late cache, which are routine and not logged.
func isStale(err error) bool {
	return errors.Is(err, errCacheBehind) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

func poolRef(namespace, name string) refs.Ref {
	return refs.Ref{Kind: refs.KindPool, Namespace: namespace, Name: name}
}

// onPoolUsageChange enqueues the pool of each PoolUsage that changes.
func onPoolUsageChange(store *informer.Store[v1alpha1.PoolUsage], enqueue func(refs.Ref)) {
	store.OnChange(func(before, after *v1alpha1.PoolUsage) {
		changed := cmp.Or(after, before)
		enqueue(poolRef(changed.Namespace, changed.Name))
	})
}

// onPickerChange enqueues the pools of each picker Service that changes.
func onPickerChange(cache *usage.Cache, enqueue func(refs.Ref)) {
	cache.Services.OnChange(func(before, after *refs.Service) {
		for _, pool := range cache.PoolsOf(cmp.Or(after, before).Ref) {
			enqueue(pool.Ref)
		}
	})
}

// soonest returns the shorter of two waits, where 0 means never.
func soonest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
