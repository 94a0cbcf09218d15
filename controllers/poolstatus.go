package controllers

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
	"github.com/poolwarden/poolwarden/internal/status"
	"github.com/poolwarden/poolwarden/internal/usage"
	"github.com/poolwarden/poolwarden/internal/write"
)

// poolStatus keeps poolwarden's entries in each pool's status.parents.
type poolStatus struct {
	*Config

	// gateways is nil unless there are GatewayControllers.
	gateways *informer.Store[refs.Ref]
	pacer    *pacer
}

func setupPoolStatus(mgr manager.Manager, config *Config) error {
	r := &poolStatus{Config: config, pacer: newPacer()}
	needs := slices.Concat(r.Cache.Group, informer.Group{r.PoolUsages})
	if len(r.GatewayControllers) > 0 {
		r.gateways = informer.New(r.Informers, resource.Gateways, informer.Options[*gatewayv1.Gateway, refs.Ref]{
			Summarize: func(gateway *gatewayv1.Gateway) *refs.Ref { return new(refs.ObjectOf(refs.KindGateway, gateway).Ref) },
		})
		needs = append(needs, r.gateways)
		if err := mgr.Add(informer.Group{r.gateways}); err != nil {
			return err
		}
	}
	return loop{
		name: "pool-status", kind: refs.KindPool, workers: 4, delay: statusDelay,
		needs: needs, watch: r.watch, reconcile: r.reconcile,
	}.addTo(mgr)
}

func (r *poolStatus) watch(enqueue func(refs.Ref)) {
	r.Cache.OnChange(enqueue)
	if r.PoolStatus == WhileInUse {
		onPoolUsageChange(r.PoolUsages, enqueue) // where refusals are noted
	}
	if r.gateways == nil {
		return
	}
	r.Cache.OnAcceptanceChange(enqueue)
	onPickerChange(r.Cache, enqueue)
	r.gateways.OnChange(func(before, after *refs.Ref) {
		if before != nil && after != nil {
			return
		}
		for _, route := range r.Cache.RoutesTo(*cmp.Or(before, after)) {
			for _, backend := range route.Backends {
				enqueue(backend.Ref)
			}
		}
	})
}

func (r *poolStatus) reconcile(ctx context.Context, ref refs.Ref) (time.Duration, error) {
	pool := r.Cache.Pool(ref)
	if pool == nil {
		r.pacer.forget(ref)
		return 0, nil
	}
	u := usage.Of(r.Cache, pool.Target)
	wanted := r.entries(pool, u)
	edit := status.EditParents(pool.Parents, wanted, r.gateways != nil)
	if edit.Empty() {
		return 0, nil
	}
	encoded, err := json.Marshal(wanted)
	if err != nil {
		return 0, err
	}
	return r.pacer.writeStatus(ref, r.marksDue(u), string(pool.UID)+string(encoded), func() error {
		return write.Parents(ctx, r.Client, pool, edit)
	})
}

func (r *poolStatus) entries(pool *refs.Pool, u policy.Usage) []inferencev1.ParentStatus {
	var entries []inferencev1.ParentStatus
	if r.applies(r.PoolStatus, u) {
		published := publishedConditions(r.PoolUsages.Get(pool.Key()), pool)
		entries = append(entries, status.UsageEntry(pool, r.protectiveConditions(u, published)...))
	}
	gateways := status.Gateways{
		Controllers: r.GatewayControllers,
		Exists:      func(gateway refs.Ref) bool { return r.gateways.Get(gateway.Key()) != nil },
	}
	return append(entries, gateways.Entries(pool, u.Routes, usage.Picker(r.Cache, pool))...)
}
