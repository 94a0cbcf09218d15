package faults

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

// position says where in a rule a backend is named.
type position string

const (
	asBackend       position = "backend"
	atWeightZero    position = "weight-0"
	asRuleMirror    position = "rule-mirror"
	asBackendMirror position = "backend-mirror"
	// asExternalAuth is a mirror in a GRPCRoute, which has no such filter.
	asExternalAuth position = "external-auth"
)

type backend struct {
	To place
	As position
}

// putRoute writes a route with one rule for each backend.
type putRoute struct {
	At       place
	Backends []backend
	Stack    stack
	// Parents are Gateways. A TLSRoute gets none, since the operator's flags do not say where they are.
	Parents []place
}

func (a putRoute) do(ctx context.Context, r *run) error {
	return r.put(ctx, a.At, func(object client.Object) {
		var rules []gatewayv1.HTTPRouteRule
		for _, b := range a.Backends {
			rules = append(rules, b.rule(fixture.Backend(r.object(b.To)), a.At.Resource))
		}
		var parents []gatewayv1.ParentReference
		for _, parent := range a.Parents {
			parents = append(parents, gatewayv1.ParentReference{Namespace: new(gatewayv1.Namespace(r.namespace(parent.Lane))), Name: gatewayv1.ObjectName(parent.Name)})
		}
		switch route := object.(type) {
		case *gatewayv1.HTTPRoute:
			route.Spec.ParentRefs, route.Spec.Rules = parents, rules
		case *gatewayv1.GRPCRoute:
			route.Spec.ParentRefs, route.Spec.Rules = parents, grpcRules(rules)
		case *gatewayv1.TLSRoute:
			// It has one rule, and no filters.
			route.Spec.Hostnames, route.Spec.Rules = []gatewayv1.Hostname{"chat.example.com"}, make([]gatewayv1.TLSRouteRule, 1)
			for _, b := range a.Backends {
				route.Spec.Rules[0].BackendRefs = append(route.Spec.Rules[0].BackendRefs, gatewayv1.BackendRef{BackendObjectReference: fixture.Backend(r.object(b.To))})
			}
		}
		r.install(object, a.Stack)
		if pool := r.journal.latest().get(pools, object.GetNamespace(), a.Backends[0].To.Name); pool != nil && a.Stack == underPool {
			poolKind := schema.GroupVersion(inferencev1.GroupVersion).WithKind(kinds[pools].name)
			object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(pool, poolKind)})
		}
	})
}

func (b backend) rule(ref gatewayv1.BackendObjectReference, kind resource) gatewayv1.HTTPRouteRule {
	rule := fixture.Rules(fixture.Service("default", "unrelated"))[0]
	filters := []gatewayv1.HTTPRouteFilter{{Type: gatewayv1.HTTPRouteFilterRequestMirror, RequestMirror: &gatewayv1.HTTPRequestMirrorFilter{BackendRef: ref}}}
	if b.As == asExternalAuth && kind == httpRoutes {
		filters = []gatewayv1.HTTPRouteFilter{{Type: gatewayv1.HTTPRouteFilterExternalAuth, ExternalAuth: &gatewayv1.HTTPExternalAuthFilter{
			BackendRef: ref, ExternalAuthProtocol: gatewayv1.HTTPRouteExternalAuthGRPCProtocol, GRPCAuthConfig: &gatewayv1.GRPCAuthConfig{},
		}}}
	}
	switch b.As {
	case asBackend:
		rule.BackendRefs[0].BackendObjectReference = ref
	case atWeightZero:
		rule.BackendRefs[0].BackendRef = gatewayv1.BackendRef{BackendObjectReference: ref, Weight: new(int32(0))}
	case asBackendMirror:
		rule.BackendRefs[0].Filters = filters
	case asRuleMirror, asExternalAuth:
		rule.Filters = filters
	}
	return rule
}

func grpcRules(rules []gatewayv1.HTTPRouteRule) (converted []gatewayv1.GRPCRouteRule) {
	mirrors := func(filters []gatewayv1.HTTPRouteFilter) (converted []gatewayv1.GRPCRouteFilter) {
		for _, filter := range filters {
			converted = append(converted, gatewayv1.GRPCRouteFilter{Type: gatewayv1.GRPCRouteFilterRequestMirror, RequestMirror: filter.RequestMirror})
		}
		return converted
	}
	for _, rule := range rules {
		only := rule.BackendRefs[0]
		converted = append(converted, gatewayv1.GRPCRouteRule{
			Filters:     mirrors(rule.Filters),
			BackendRefs: []gatewayv1.GRPCBackendRef{{BackendRef: only.BackendRef, Filters: mirrors(only.Filters)}},
		})
	}
	return converted
}
