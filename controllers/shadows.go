package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/internal/status"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// shadows is the part of the PoolUsage controller that keeps shadow Services.
type shadows struct {
	*shadow.Keeper

	cache *usage.Cache
	pacer *pacer
}

func newShadows(config *Config) *shadows {
	return &shadows{Keeper: shadow.NewKeeper(config.Client, config.Informers, config.Cache.Services), cache: config.Cache, pacer: newPacer()}
}

func (s *shadows) watch(enqueue func(refs.Ref)) {
	s.Shadows.OnChange(func(before, after *corev1.Service) {
		service := cmp.Or(before, after)
		if pool, ours := shadow.PoolOf(service); ours {
			enqueue(poolRef(service.Namespace, pool))
		}
	})
	// A Service that is not ours may take a shadow's name, or free it.
	s.cache.Services.OnChange(func(before, after *refs.Service) {
		for _, pool := range s.cache.PoolsShadowedBy(cmp.Or(before, after).Key()) {
			enqueue(pool.Ref)
		}
	})
}

// sync returns the ShadowServiceReady condition, and when to look again.
func (s *shadows) sync(ctx context.Context, pool *refs.Pool, owner *v1alpha1.PoolUsage, wanted bool) (metav1.Condition, time.Duration, error) {
	if !wanted {
		s.pacer.forget(pool.Ref)
		return status.NoShadow(), 0, s.Remove(ctx, pool.Key())
	}
	want := shadow.Desired(pool, owner.UID)
	if s.UpToDate(want) {
		return status.Shadow(pool, nil), 0, nil
	}
	// A write that failed backs off like one that was undone, however often the pool is reconciled.
	asBefore, content := status.ShadowAsBefore(publishedConditions(owner, pool)), fmt.Sprint(pool.UID, pool.Generation, owner.UID)
	if wait := s.pacer.beforeRepeating(pool.Ref, content, maxRetryWait); wait > 0 {
		return asBefore, wait, nil
	}
	err := s.Ensure(ctx, want)
	switch {
	case isStale(err):
		return asBefore, 0, err
	case errors.Is(err, shadow.ErrNameTaken), errors.Is(err, shadow.ErrTerminating):
		return status.Shadow(pool, err), 0, nil // that Service's deletion is an event
	default:
		s.pacer.wrote(pool.Ref, content)
		return status.Shadow(pool, err), writeInterval, err
	}
}
