package controllers

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/status"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// poolUsage keeps each pool's PoolUsage, and the shadow Service that it owns.
type poolUsage struct {
	*Config

	shadows   *shadows
	endpoints *endpoints
	pacer     *pacer
}

func setupPoolUsage(mgr manager.Manager, config *Config) error {
	r := &poolUsage{
		Config:    config,
		shadows:   newShadows(config),
		endpoints: newEndpoints(config),
		pacer:     newPacer(),
	}
	own := informer.Group{r.shadows.Shadows, r.endpoints.datastore, r.endpoints.pickerSlices}
	return errors.Join(mgr.Add(own), loop{
		name: "poolusage", kind: refs.KindPool, workers: 8, delay: statusDelay,
		needs: slices.Concat(r.Cache.Group, own, informer.Group{r.PoolUsages}), watch: r.watch, reconcile: r.reconcile,
	}.addTo(mgr))
}

func (r *poolUsage) watch(enqueue func(refs.Ref)) {
	r.Cache.OnChange(enqueue)
	r.endpoints.watch(enqueue)
	onPoolUsageChange(r.PoolUsages, enqueue)
	onPickerChange(r.Cache, enqueue)
	r.shadows.watch(enqueue)
}

func (r *poolUsage) reconcile(ctx context.Context, ref refs.Ref) (time.Duration, error) {
	pool, object := r.Cache.Pool(ref), r.PoolUsages.Get(ref.Key())
	if pool == nil {
		// Tidying up takes more requests than a release, and nobody is waiting for it.
		if wait := r.pacer.before(ref, r.releasing()); wait > 0 {
			return min(wait, writeInterval), nil
		}
		r.pacer.forget(ref)
		r.shadows.pacer.forget(ref)
		return 0, r.remove(ctx, ref, object)
	}
	u := usage.Of(r.Cache, pool.Target)
	if wait := r.pacer.before(ref, r.marksDue(u)); wait > 0 {
		return wait, nil
	}
	switch {
	case object != nil && object.DeletionTimestamp != nil:
		return 0, nil // it comes back once it has gone
	case object == nil && u.Namespace.Terminating:
		return 0, nil // nothing can be created there
	case object == nil:
		// It has no owner: a foreground delete would collect it while its pool is held.
		object = &v1alpha1.PoolUsage{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
		if err := r.Client.Create(ctx, object); err != nil {
			return 0, err
		}
	}

	shadowReady, shadowAfter, shadowErr := r.shadows.sync(ctx, pool, object, r.applies(r.ShadowServices, u) && !u.Namespace.Terminating)
	after, err := r.publish(ctx, pool, u, object, shadowReady)
	return soonest(after, shadowAfter), cmp.Or(err, shadowErr)
}

func (r *poolUsage) publish(ctx context.Context, pool *refs.Pool, u policy.Usage, object *v1alpha1.PoolUsage, shadowReady metav1.Condition) (_ time.Duration, err error) {
	before := publishedConditions(object, pool)
	facts := status.Facts{
		Pool:              pool,
		Usage:             u,
		Protection:        r.Policy.Protection(pool.Target, u.Namespace),
		Protective:        r.protectiveConditions(u, before),
		Picker:            usage.Picker(r.Cache, pool),
		PickerHasEndpoint: r.endpoints.pickerHasEndpoint(pool),
		Shadow:            shadowReady,
	}
	if r.ShadowServices != Always || shadowReady.Status == metav1.ConditionTrue {
		if facts.Endpoints, err = r.endpoints.count(pool); err != nil {
			return 0, err
		}
	}
	updated := object.DeepCopy()
	if updated.Status = status.PoolUsage(facts, before); equality.Semantic.DeepEqual(updated.Status, object.Status) {
		return policy.RefusalExpiresIn(before, time.Now()), nil
	}
	if err := r.Client.Status().Update(ctx, updated); err != nil {
		return 0, err
	}
	r.pacer.wrote(pool.Ref, "")
	r.Events.Transitions(pool.Object, before, updated.Status.Conditions)
	if warning := updated.Status.ModeWarning; warning != "" && warning != object.Status.ModeWarning {
		r.Events.Warning(pool.Object, events.UnknownProtection, warning)
	}
	// Look again: what was created may be deleted before a cache ever shows it.
	return writeInterval, nil
}

// remove deletes what is left of a pool that the cache does not have.
func (r *poolUsage) remove(ctx context.Context, ref refs.Ref, object *v1alpha1.PoolUsage) error {
	if object == nil && !r.shadows.MayExist(ref.Key()) {
		return nil
	}
	// A new leader's cache may not have the pool yet.
	if _, exists, err := r.Live.Target(ctx, ref); err != nil {
		return err
	} else if exists {
		return errCacheBehind
	}
	if err := r.shadows.Remove(ctx, ref.Key()); err != nil || object == nil {
		return err
	}
	return client.IgnoreNotFound(r.Client.Delete(ctx, object.DeepCopy(), client.Preconditions{UID: &object.UID}))
}
