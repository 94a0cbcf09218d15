package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const poolKind = "InferencePool"

// serveRoute sends a request to one backend of a route's first rule. It ignores matches and filters.
func (g gateway) serveRoute(ctx context.Context, key client.ObjectKey) ([]byte, error) {
	var route gatewayv1.HTTPRoute
	if err := g.objects.Get(ctx, key, &route); err != nil {
		return nil, err
	}
	if err := g.checkAttached(ctx, &route); err != nil {
		return nil, err
	}
	backend, err := chooseBackend(&route)
	if err != nil {
		return nil, err
	}
	if ptr.Deref(backend.Group, "") != inferencev1.GroupName || ptr.Deref(backend.Kind, "") != poolKind {
		return nil, fmt.Errorf("the backend %s is not an InferencePool", backend.Name)
	}
	pool := referenced(&route, backend.Namespace, backend.Name)
	if err := g.checkGranted(ctx, &route, pool); err != nil {
		return nil, err
	}
	return g.servePool(ctx, pool)
}

// checkAttached passes if some parent of the route exists and has a listener that allows it.
func (g gateway) checkAttached(ctx context.Context, route *gatewayv1.HTTPRoute) error {
	var namespace corev1.Namespace
	if err := g.objects.Get(ctx, client.ObjectKey{Name: route.Namespace}, &namespace); err != nil {
		return err
	}
	for _, ref := range route.Spec.ParentRefs {
		var parent gatewayv1.Gateway
		if err := g.objects.Get(ctx, referenced(route, ref.Namespace, ref.Name), &parent); client.IgnoreNotFound(err) != nil {
			return err
		}
		for _, listener := range parent.Spec.Listeners {
			if ptr.Deref(ref.SectionName, listener.Name) == listener.Name && allows(&parent, listener, &namespace) {
				return nil
			}
		}
	}
	return errors.New("no Gateway accepts the route")
}

// allows reports whether a listener takes routes from a namespace. The API server has filled in the defaults.
func allows(parent *gatewayv1.Gateway, listener gatewayv1.Listener, namespace *corev1.Namespace) bool {
	switch allowed := listener.AllowedRoutes.Namespaces; *allowed.From {
	case gatewayv1.NamespacesFromAll:
		return true
	case gatewayv1.NamespacesFromSame:
		return namespace.Name == parent.Namespace
	case gatewayv1.NamespacesFromSelector:
		selector, err := metav1.LabelSelectorAsSelector(allowed.Selector)
		return err == nil && selector.Matches(labels.Set(namespace.Labels))
	default:
		return false
	}
}

// chooseBackend draws a backend by weight.
func chooseBackend(route *gatewayv1.HTTPRoute) (*gatewayv1.HTTPBackendRef, error) {
	if len(route.Spec.Rules) == 0 {
		return nil, errors.New("the route has no rule")
	}
	var chosen *gatewayv1.HTTPBackendRef
	var total int32
	for _, backend := range route.Spec.Rules[0].BackendRefs {
		weight := ptr.Deref(backend.Weight, 1)
		total += weight
		if weight > 0 && rand.N(total) < weight { //nolint:gosec // it spreads load, and guards nothing
			chosen = &backend
		}
	}
	if chosen == nil {
		return nil, errors.New("the route has no backend with weight")
	}
	return chosen, nil
}

// checkGranted passes if the pool is in the route's namespace, or a ReferenceGrant opens it to the route.
func (g gateway) checkGranted(ctx context.Context, route *gatewayv1.HTTPRoute, pool client.ObjectKey) error {
	if pool.Namespace == route.Namespace {
		return nil
	}
	var grants gatewayv1.ReferenceGrantList
	if err := g.objects.List(ctx, &grants, client.InNamespace(pool.Namespace)); err != nil {
		return err
	}
	from := gatewayv1.ReferenceGrantFrom{Group: gatewayv1.GroupName, Kind: "HTTPRoute", Namespace: gatewayv1.Namespace(route.Namespace)}
	coversPool := func(to gatewayv1.ReferenceGrantTo) bool {
		return to.Group == inferencev1.GroupName && to.Kind == poolKind && (to.Name == nil || string(*to.Name) == pool.Name)
	}
	for _, grant := range grants.Items {
		if slices.Contains(grant.Spec.From, from) && slices.ContainsFunc(grant.Spec.To, coversPool) {
			return nil
		}
	}
	return fmt.Errorf("no ReferenceGrant permits the route to use %s", pool)
}

// referenced returns the object that a route names, which is in its own namespace by default.
func referenced(route *gatewayv1.HTTPRoute, namespace *gatewayv1.Namespace, name gatewayv1.ObjectName) client.ObjectKey {
	return client.ObjectKey{Namespace: string(ptr.Deref(namespace, gatewayv1.Namespace(route.Namespace))), Name: string(name)}
}
