package faults

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// linkKinds are those on a serving path that admission alone guards.
var linkKinds = []resource{deployments, statefulSets, gateways, grants}

// path leads to a pool, which need not exist. It has no route if the pool is pinned or exported.
type path struct {
	kind  resource
	route client.Object
	pool  client.ObjectKey
}

func (p path) String() string {
	if p.route == nil {
		return "the pin or export of " + p.pool.String()
	}
	return string(p.kind) + " " + client.ObjectKeyFromObject(p.route).String() + " to " + p.pool.String()
}

// paths returns those that count: a route sends them weight and is permitted to, or their pool is pinned or exported.
func (w *world) paths() (found []path) {
	for key, pool := range w.objects[pools] {
		annotations := pool.GetAnnotations()
		if annotations[v1alpha1.PinnedAnnotation]+annotations[v1alpha1.ExportAnnotation] != "" && !w.closing(namespaces, key.Namespace) {
			found = append(found, path{pool: key})
		}
	}
	for _, kind := range routeKinds {
		for _, route := range w.objects[kind] {
			for _, ref := range neededBy(route) {
				p := path{kind, route, keyOf(route, ref)}
				if ptr.Deref(ref.Group, "") == inferencev1.GroupName && !terminating(route) && (!p.crosses() || len(w.grantsOf(p)) > 0) {
					found = append(found, p)
				}
			}
		}
	}
	return found
}

func (p path) crosses() bool { return p.route != nil && p.route.GetNamespace() != p.pool.Namespace }

// neededBy returns the backends without which some request to a route fails. That is all but mirrors and those of weight 0.
func neededBy(object client.Object) (found []gatewayv1.BackendObjectReference) {
	add := func(backend gatewayv1.BackendRef) {
		if ptr.Deref(backend.Weight, 1) > 0 {
			found = append(found, backend.BackendObjectReference)
		}
	}
	switch route := object.(type) {
	case *gatewayv1.HTTPRoute:
		for _, rule := range route.Spec.Rules {
			add(rule.BackendRefs[0].BackendRef)
			if len(rule.Filters) > 0 && rule.Filters[0].ExternalAuth != nil {
				found = append(found, rule.Filters[0].ExternalAuth.BackendRef)
			}
		}
	case *gatewayv1.GRPCRoute:
		for _, rule := range route.Spec.Rules {
			add(rule.BackendRefs[0].BackendRef)
		}
	default:
		return backendsOf(object)
	}
	return found
}

func parentsOf(object client.Object) (found []client.ObjectKey) {
	var refs []gatewayv1.ParentReference
	switch route := object.(type) {
	case *gatewayv1.HTTPRoute:
		refs = route.Spec.ParentRefs
	case *gatewayv1.GRPCRoute:
		refs = route.Spec.ParentRefs
	}
	for _, ref := range refs {
		found = append(found, keyOf(object, gatewayv1.BackendObjectReference{Namespace: ref.Namespace, Name: ref.Name}))
	}
	return found
}

// links returns, for each link of a path, the objects that hold it. Any one of them is enough.
func (w *world) links(p path) [][]client.Object {
	links := [][]client.Object{w.gatewaysOf(p)}
	if p.crosses() {
		links = append(links, w.grantsOf(p))
	}
	if pool, exists := w.objects[pools][p.pool].(*inferencev1.InferencePool); exists {
		links = append(links, w.readyWorkloads(pool.Namespace, string(pool.Spec.Selector.MatchLabels[fixture.AppLabel])))
		if picker, exists := w.get(services, pool.Namespace, pickerOf(pool)).(*corev1.Service); exists {
			links = append(links, w.readyWorkloads(pool.Namespace, picker.Spec.Selector[fixture.AppLabel]))
		}
	}
	return links
}

func (w *world) gatewaysOf(p path) (found []client.Object) {
	for _, key := range parentsOf(p.route) {
		gateway, exists := w.objects[gateways][key].(*gatewayv1.Gateway)
		if exists && !terminating(gateway) && (isShared(gateway) || key.Namespace == p.route.GetNamespace()) {
			found = append(found, gateway)
		}
	}
	return found
}

func isShared(gateway *gatewayv1.Gateway) bool {
	return *gateway.Spec.Listeners[0].AllowedRoutes.Namespaces.From == gatewayv1.NamespacesFromAll
}

func (w *world) grantsOf(p path) (found []client.Object) {
	for _, grant := range w.grantsFor(p.kind, p.route, inferencev1.GroupName, "InferencePool", p.pool) {
		found = append(found, grant)
	}
	return found
}

func (w *world) readyWorkloads(namespace, app string) (found []client.Object) {
	for _, kind := range workloadKinds {
		found = append(found, in[client.Object](w, kind, namespace)...)
	}
	return slices.DeleteFunc(found, func(workload client.Object) bool { return terminating(workload) || readyApp(workload) != app })
}

// readyApp returns the app that a workload runs a ready replica of, or "".
func readyApp(object client.Object) string {
	switch workload := object.(type) {
	case *appsv1.Deployment:
		if *workload.Spec.Replicas > 0 && workload.Status.ReadyReplicas > 0 {
			return workload.Spec.Template.Labels[fixture.AppLabel]
		}
	case *appsv1.StatefulSet:
		if *workload.Spec.Replicas > 0 && workload.Status.ReadyReplicas > 0 {
			return workload.Spec.Template.Labels[fixture.AppLabel]
		}
	}
	return ""
}

// strictCuts returns the paths that a person's delete of a workload, a Gateway, a grant or a namespace would cut in strict.
func (w *world) strictCuts(paths []path, kind resource, object client.Object) (cut []path) {
	if terminating(object) || kind != namespaces && w.closing(namespaces, object.GetNamespace()) {
		return nil
	}
	goes := func(part client.Object) bool {
		return part.GetUID() == object.GetUID() || kind == namespaces && part.GetNamespace() == object.GetName()
	}
	for _, p := range paths {
		if p.route != nil && goes(p.route) {
			continue // This is how a model is retired.
		}
		pool := w.objects[pools][p.pool]
		loses := pool != nil && goes(pool) || slices.ContainsFunc(w.links(p), func(holders []client.Object) bool {
			return len(holders) > 0 && !slices.ContainsFunc(holders, func(holder client.Object) bool { return !goes(holder) })
		})
		decides := object
		if _, set := object.GetAnnotations()[v1alpha1.ProtectionAnnotation]; !set && pool != nil && kind != gateways && kind != namespaces {
			decides = pool
		}
		if loses && w.mode(decides) == v1alpha1.ModeStrict {
			cut = append(cut, p)
		}
	}
	return cut
}
