package usage

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
)

// OnChange calls notify for each pool and picker Service that changes, or whose
// usage may have. Unrelated objects and the status of routes cause no call.
func (c *Cache) OnChange(notify func(refs.Ref)) {
	w := watcher{cache: c, notify: notify}
	c.Pools.OnChange(func(before, after *refs.Pool) { w.pools(present(before, after)) })
	c.Services.OnChange(func(before, after *refs.Service) {
		for _, service := range present(before, after) {
			w.service(service)
		}
	})
	c.onRouteChange(func(before, after *refs.Route) {
		if before == nil || after == nil || !sameUse(before, after) {
			w.routes(present(before, after))
		}
	})
	c.grants.OnChange(func(before, after *refs.Grant) {
		for _, grant := range present(before, after) {
			w.grant(grant)
		}
	})
	c.namespaces.OnChange(func(before, after *refs.Scope) {
		if name, changed := scopeChange(before, after); changed {
			w.pools(c.Pools.Lookup(name))
		}
	})
	everything := func() { w.pools(c.Pools.List()) }
	c.crds.OnChange(func(before, after *refs.Scope) {
		if name, changed := scopeChange(before, after); changed && name == resource.Pools.Name() {
			everything()
		}
	})
	c.httpRoutes.OnReadabilityChange(everything)
	c.grpcRoutes.OnReadabilityChange(everything)
	c.grants.OnReadabilityChange(everything)
}

// OnAcceptanceChange calls notify for the pools of each route whose gateways answer differently.
func (c *Cache) OnAcceptanceChange(notify func(refs.Ref)) {
	c.onRouteChange(func(before, after *refs.Route) {
		sameAnswers := func(a, b refs.Parent) bool { return slices.Equal(a.Answers, b.Answers) }
		if before != nil && after != nil && !slices.EqualFunc(before.Parents, after.Parents, sameAnswers) {
			for _, backend := range after.Backends {
				notify(backend.Ref)
			}
		}
	})
}

func (c *Cache) onRouteChange(handle func(before, after *refs.Route)) {
	c.httpRoutes.OnChange(handle)
	c.grpcRoutes.OnChange(handle)
}

// watcher turns a changed object into the targets that it bears on. A target
// that is not cached yet can be passed over: its own arrival is still to come.
type watcher struct {
	cache  *Cache
	notify func(refs.Ref)
}

func (w watcher) pools(pools []*refs.Pool) {
	for _, pool := range pools {
		w.notify(pool.Ref)
		if picker, ok := pool.PickerService(); ok {
			w.notify(picker)
		}
	}
}

func (w watcher) service(service *refs.Service) {
	marked := service.HasFinalizer() || service.Role == v1alpha1.RolePicker || len(service.Conditions) > 0
	if marked || len(w.cache.PoolsOf(service.Ref)) > 0 {
		w.notify(service.Ref)
	}
}

func (w watcher) target(ref refs.Ref) {
	if ref.Kind == refs.KindPool {
		w.pools(present(w.cache.Pool(ref)))
	} else if service := w.cache.Service(ref); service != nil {
		w.service(service)
	}
}

func (w watcher) routes(routes []*refs.Route) {
	for _, route := range routes {
		for _, backend := range route.Backends {
			w.target(backend.Ref)
		}
	}
}

func (w watcher) grant(grant *refs.Grant) {
	for _, to := range grant.To {
		if to.Name == "" {
			w.pools(w.cache.Pools.Lookup(to.Namespace))
		} else {
			w.target(to)
		}
	}
}

func sameUse(a, b *refs.Route) bool {
	return a.Terminating() == b.Terminating() && a.SoleOwner == b.SoleOwner && slices.Equal(a.Backends, b.Backends) &&
		slices.EqualFunc(a.Parents, b.Parents, func(x, y refs.Parent) bool { return x.Gateway == y.Gateway })
}

func scopeChange(before, after *refs.Scope) (name string, changed bool) {
	a, b := ptr.Deref(before, refs.Scope{}), ptr.Deref(after, refs.Scope{})
	return max(a.Name, b.Name), a.Terminating != b.Terminating || !ptr.Equal(a.Protection, b.Protection)
}

func present[T any](items ...*T) []*T {
	return slices.DeleteFunc(items, func(item *T) bool { return item == nil })
}
