package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/datastore"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/internal/status"
)

// pickerGrace is how long a new shadow Service waits for a picker Service that is named and missing.
const pickerGrace = 5 * time.Second

// PoolUsageReconciler keeps each pool's PoolUsage, and the shadow Service that it owns.
type PoolUsageReconciler struct {
	Client  client.Client
	Cache   *evidence.Cache
	Live    *evidence.Live
	Policy  policy.Policy
	Events  *events.Recorder
	Health  *health.State
	Shadows *shadow.Keeper
	// ShadowServices says which pools get a shadow Service.
	ShadowServices policy.When
	// Endpoints counts each pool's Pods: through the shadow Services if every pool gets one.
	Endpoints *datastore.Source
	// Releasing reports whether finalizers are being removed, which goes before tidying up.
	Releasing func() bool
	// Referrers are the configured ones, which each PoolUsage passes on to the plugin.
	Referrers []v1alpha1.Referrer

	pacer, shadowPacer pacer
	// pickerWaits has the pools whose shadow Service waits for their picker, and failedCreates those that can get no PoolUsage.
	pickerWaits   pacer
	failedCreates health.Failures
}

// SetupWithManager adds the controller to a manager, with the caches that only it needs.
func (r *PoolUsageReconciler) SetupWithManager(mgr manager.Manager) error {
	own := kube.Group{r.Shadows, r.Endpoints}
	return errors.Join(mgr.Add(own), builder.TypedControllerManagedBy[kinds.Ref](mgr).Named("poolusage").
		WithOptions(options(mgr.GetLogger().WithValues("controller", "poolusage"), 8)).
		WatchesRawSource(changes{Group: slices.Concat(r.Cache.Group, own), kind: kinds.PoolKind, delay: statusDelay, subscribe: r.subscribe}).
		// One workload can wake every pool in its namespace, and only for a hint, so these gather for longer.
		WatchesRawSource(changes{delay: writeInterval, subscribe: r.onNearestChange}).
		Complete(retryingStale(r)))
}

func (r *PoolUsageReconciler) subscribe(enqueue func(kinds.Ref)) {
	r.Cache.OnUsageChange(enqueue)
	r.Cache.OnPathChange(enqueue, slices.Concat(kinds.Referrers(), kinds.Workloads(),
		[]*kinds.Kind{kinds.ServiceKind, kinds.EndpointSliceKind, kinds.GatewayKind, kinds.ListenerSetKind, kinds.NamespaceKind})...)
	// Those that are there at the start count too, since a pool may have gone while no operator ran.
	r.Cache.OnChange(kinds.PoolUsageKind, func(before, after kinds.Node) {
		record := cmp.Or(before, after).Meta()
		enqueue(kinds.PoolKind.Ref(record.Namespace, record.Name))
	})
	r.onHealthChange(enqueue)
	r.Shadows.Subscribe(enqueue)
	r.Endpoints.Subscribe(func(pool types.NamespacedName) { enqueue(kinds.PoolKind.Ref(pool.Namespace, pool.Name)) })
	r.Cache.OnChange(kinds.PoolKind, func(before, after kinds.Node) {
		if pool, exists := after.(*kinds.Pool); exists {
			r.Endpoints.SetPool(&inferencev1.InferencePool{Spec: pool.Spec, ObjectMeta: metav1.ObjectMeta{
				Namespace: pool.Namespace, Name: pool.Name, UID: pool.UID, Generation: pool.Generation, DeletionTimestamp: pool.DeletedAt,
			}})
		} else {
			r.Endpoints.DeletePool(before.Meta().Key())
		}
	})
}

// onNearestChange calls enqueue for the pools whose selector matches nothing. Each names the nearest workload, which may be any in its namespace.
func (r *PoolUsageReconciler) onNearestChange(enqueue func(kinds.Ref)) {
	for _, kind := range kinds.Workloads() {
		r.Cache.OnLaterChange(kind, func(before, after kinds.Node) {
			if before != nil && after != nil && before.(*kinds.Workload).Labels == after.(*kinds.Workload).Labels {
				return
			}
			for _, node := range r.Cache.List(graph.Source{Kind: kinds.PoolUsageKind, Namespace: cmp.Or(before, after).Meta().Namespace}) {
				record := node.(*kinds.PoolUsage)
				if slices.ContainsFunc(record.Status.Problems, func(p v1alpha1.Problem) bool { return p.Reason == v1alpha1.ReasonSelectorMatchesNothing }) {
					enqueue(kinds.PoolKind.Ref(record.Namespace, record.Name))
				}
			}
		})
	}
}

// onHealthChange calls enqueue for the pools whose Protected or DeletionBlocked may have to follow.
func (r *PoolUsageReconciler) onHealthChange(enqueue func(kinds.Ref)) {
	everyPool := func() {
		for _, pool := range graph.PoolsIn(r.Cache, metav1.NamespaceAll) {
			enqueue(pool)
		}
	}
	r.Cache.OnAccessChange(everyPool)
	r.Health.Webhooks.OnChange(everyPool)
	r.Health.PathWebhooks.OnChange(everyPool)
	r.Health.Releases.OnChange(enqueue)
	r.Health.Marks.OnChange(func(target kinds.Ref) {
		enqueue(target)
		for _, pool := range graph.PoolsOf(r.Cache, target) {
			enqueue(pool.Ref)
		}
	})
}

// Reconcile creates, updates or deletes a pool's PoolUsage and shadow Service.
func (r *PoolUsageReconciler) Reconcile(ctx context.Context, ref kinds.Ref) (reconcile.Result, error) {
	pool, record := graph.Get[*kinds.Pool](r.Cache, ref), graph.Get[*kinds.PoolUsage](r.Cache, kinds.PoolUsageKind.Ref(ref.Namespace, ref.Name))
	if pool == nil {
		// Tidying up takes more requests than a release, and nobody is waiting for it.
		if wait := r.pacer.before(ref, r.Releasing()); wait > 0 {
			return after(wait, writeInterval), nil
		}
		r.pacer.forget(ref)
		r.shadowPacer.forget(ref)
		r.pickerWaits.forget(ref)
		r.failedCreates.Clear(ref)
		return reconcile.Result{}, r.remove(ctx, ref, record)
	}
	u := graph.Users(r.Cache, pool.Object)
	if wait := r.pacer.before(ref, r.Policy.MetadataDue(u) && !r.Health.Failing(pool.Object)); wait > 0 {
		return after(wait), nil
	}
	switch {
	case record != nil && record.Terminating():
		return reconcile.Result{}, nil // It is created again once it has gone.
	case record == nil && u.Namespace.Terminating():
		return reconcile.Result{}, nil // Nothing can be created there.
	case record == nil:
		// It has no owner, because a foreground delete would collect it while its pool is held.
		object := &v1alpha1.PoolUsage{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
		log.FromContext(ctx).V(1).Info("Creating the PoolUsage", "reason", "the pool has none")
		if err := r.Client.Create(ctx, object); err != nil {
			// A 404 is no late cache here: it is what a missing CRD gives.
			if (isFault(err) || apierrors.IsNotFound(err)) && r.failedCreates.Add(pool.Object, err) {
				r.Events.Warning(pool.Object, events.PoolUsageFailed,
					"The pool has no PoolUsage and no shadow Service, which does not change its protection: "+r.failedCreates.Cause(pool.Object))
			}
			return reconcile.Result{}, err
		}
		r.failedCreates.Clear(ref)
		record = kinds.PoolUsageKind.Summarize(object).(*kinds.PoolUsage)
	}
	shadowReady, shadowWait, shadowErr := r.syncShadow(ctx, pool, record, r.Policy.Applies(r.ShadowServices, u) && !u.Namespace.Terminating())
	wait, err := r.publish(ctx, pool, u, record, shadowReady)
	return after(wait, shadowWait), cmp.Or(err, shadowErr)
}

// syncShadow returns the ShadowServiceReady condition, and when to look again.
func (r *PoolUsageReconciler) syncShadow(ctx context.Context, pool *kinds.Pool, owner *kinds.PoolUsage, wanted bool) (metav1.Condition, time.Duration, error) {
	if !wanted {
		r.shadowPacer.forget(pool.Ref)
		return status.NoShadow(), 0, r.Shadows.Remove(ctx, pool.Key())
	}
	want := shadow.Desired(pool, owner.UID)
	if r.Shadows.UpToDate(want) {
		return status.Shadow(pool, nil), 0, nil
	}
	// A quota may have room for only one more Service, and the picker needs it more.
	_, namesPicker := pool.PickerService()
	if wait := r.pickerWaits.yield(pool.Ref, namesPicker && graph.Picker(r.Cache, pool) == nil, pickerGrace); wait > 0 && !r.Shadows.MayExist(pool.Key()) {
		return status.ShadowAwaitsPicker(owner.StatusOf(pool.Object).Conditions), wait, nil
	}
	// A write that failed backs off like one that was undone, however often the pool is reconciled.
	asBefore, content := status.ShadowAsBefore(owner.StatusOf(pool.Object).Conditions), fmt.Sprint(pool.UID, pool.Generation, owner.UID)
	if wait := r.shadowPacer.beforeRepeating(pool.Ref, content, maxRetryWait); wait > 0 {
		return asBefore, wait, nil
	}
	log.FromContext(ctx).V(1).Info("Writing the shadow Service", "reason", "it is missing or differs")
	switch err := r.Shadows.Ensure(ctx, want); {
	case isStale(err):
		return asBefore, 0, err
	case errors.Is(err, shadow.ErrNameTaken), errors.Is(err, shadow.ErrTerminating):
		return status.Shadow(pool, err), 0, nil // The deletion of that Service will wake the pool.
	default:
		r.shadowPacer.wrote(pool.Ref, content)
		return status.Shadow(pool, err), writeInterval, err
	}
}

func (r *PoolUsageReconciler) publish(ctx context.Context, pool *kinds.Pool, u graph.Usage, record *kinds.PoolUsage, shadowReady metav1.Condition) (time.Duration, error) {
	before := record.StatusOf(pool.Object).Conditions
	facts := status.Facts{Pool: pool, Usage: u, Policy: r.Policy, Shadow: shadowReady, Health: r.Health.Facts(), Referrers: r.Referrers, Now: time.Now()}
	if r.ShadowServices != policy.Always || shadowReady.Status == metav1.ConditionTrue {
		snapshot := r.Endpoints.Snapshot(pool.Key())
		if snapshot == nil || snapshot.Pool.UID != pool.UID || snapshot.Pool.Generation != pool.Generation {
			return 0, errCacheBehind
		}
		facts.Endpoints = &v1alpha1.EndpointCounts{Ready: int32(snapshot.Ready), Total: int32(snapshot.Total)} //nolint:gosec // no cluster holds 2^31 Pods
	}
	wanted := status.PoolUsage(r.Cache, facts, r.Health.WithFailedRelease(pool.Object, before))
	if equality.Semantic.DeepEqual(wanted, record.Status) {
		return policy.RefusalExpiresIn(before, time.Now()), nil
	}
	if err := r.Client.Status().Update(ctx, record.WithStatus(wanted)); err != nil {
		return 0, err
	}
	r.pacer.wrote(pool.Ref, "")
	r.Events.Transitions(ctx, pool.Object, before, wanted.Conditions)
	if wanted.ModeWarning != "" && wanted.ModeWarning != record.Status.ModeWarning {
		r.Events.Warning(pool.Object, events.UnknownProtection, wanted.ModeWarning)
	}
	// What was created may be deleted before a cache ever shows it, so the pool is looked at again.
	return writeInterval, nil
}

// remove deletes what is left of a pool that the cache does not have.
func (r *PoolUsageReconciler) remove(ctx context.Context, ref kinds.Ref, record *kinds.PoolUsage) error {
	if record == nil && !r.Shadows.MayExist(ref.Key()) {
		return nil
	}
	// A new leader's cache may not have the pool yet.
	if pool, err := r.Live.Get(ctx, ref); err != nil || pool != nil {
		return cmp.Or(err, errCacheBehind)
	}
	log.FromContext(ctx).V(1).Info("Deleting the PoolUsage and the shadow Service", "reason", "the pool is gone")
	if err := r.Shadows.Remove(ctx, ref.Key()); err != nil || record == nil {
		return err
	}
	return client.IgnoreNotFound(r.Client.Delete(ctx, record.WithStatus(record.Status), client.Preconditions{UID: &record.UID}))
}
