package refs

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Route summarizes an HTTPRoute or a GRPCRoute.
type Route struct {
	Object

	// SoleOwner is the UID of the route's owner, if it has exactly one.
	SoleOwner types.UID
	// Backends are the pools and Services that the spec names, sorted, each once.
	Backends []Backend
	// NearMisses are references that seem meant for a pool and do not name one.
	NearMisses []NearMiss
	// Parents are the route's Gateways, sorted. They are kept only if it names a pool.
	Parents []Parent
}

// HTTPRouteOf summarizes an HTTPRoute.
func HTTPRouteOf(route *gatewayv1.HTTPRoute) *Route {
	found := backends{namespace: route.Namespace}
	addFilters := func(filters []gatewayv1.HTTPRouteFilter) {
		for _, filter := range filters {
			found.addMirror(filter.RequestMirror)
			if filter.ExternalAuth != nil {
				found.add(filter.ExternalAuth.BackendRef, nil)
			}
		}
	}
	for _, rule := range route.Spec.Rules {
		addFilters(rule.Filters)
		for _, backend := range rule.BackendRefs {
			found.add(backend.BackendObjectReference, backend.Weight)
			addFilters(backend.Filters)
		}
	}
	return routeOf(KindHTTPRoute, route, found, route.Spec.ParentRefs, route.Status.Parents)
}

// GRPCRouteOf summarizes a GRPCRoute.
func GRPCRouteOf(route *gatewayv1.GRPCRoute) *Route {
	found := backends{namespace: route.Namespace}
	addFilters := func(filters []gatewayv1.GRPCRouteFilter) {
		for _, filter := range filters {
			found.addMirror(filter.RequestMirror)
		}
	}
	for _, rule := range route.Spec.Rules {
		addFilters(rule.Filters)
		for _, backend := range rule.BackendRefs {
			found.add(backend.BackendObjectReference, backend.Weight)
			addFilters(backend.Filters)
		}
	}
	return routeOf(KindGRPCRoute, route, found, route.Spec.ParentRefs, route.Status.Parents)
}

func routeOf(kind Kind, object metav1.Object, found backends, parents []gatewayv1.ParentReference, statuses []gatewayv1.RouteParentStatus) *Route {
	route := &Route{Object: ObjectOf(kind, object)}
	route.Backends, route.NearMisses = found.distinct()
	if owners := object.GetOwnerReferences(); len(owners) == 1 {
		route.SoleOwner = owners[0].UID
	}
	if slices.ContainsFunc(route.Backends, func(b Backend) bool { return b.Kind == KindPool }) {
		route.Parents = parentsOf(route.Namespace, parents, statuses)
	}
	return route
}

// Backend returns the route's reference to target, if it has one.
func (r *Route) Backend(target Ref) (Backend, bool) {
	i, found := slices.BinarySearchFunc(r.Backends, target, func(b Backend, target Ref) int { return Compare(b.Ref, target) })
	if !found {
		return Backend{}, false
	}
	return r.Backends[i], true
}

// Since returns a copy of the route with only the references that old, which may be nil, lacks.
func (r *Route) Since(old *Route) *Route {
	if old == nil {
		return r
	}
	added := *r
	added.Backends = slices.DeleteFunc(slices.Clone(r.Backends), func(b Backend) bool {
		_, had := old.Backend(b.Ref)
		return had
	})
	added.NearMisses = slices.DeleteFunc(slices.Clone(r.NearMisses), func(m NearMiss) bool {
		_, had := slices.BinarySearchFunc(old.NearMisses, m, compareNearMisses)
		return had
	})
	return &added
}
