package faults

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// claim is one reason why an object is in use. Two are equal if nothing that
// they rest on was replaced, so a route keeps its claim on a picker Service
// when it moves between that picker's pools.
type claim struct {
	// by is a kind of route, or the annotation that pins or exports a pool.
	by  string
	key client.ObjectKey
	uid types.UID
	// grant is the version of the ReferenceGrant that lets a route cross namespaces.
	grant string
}

func (c claim) String() string { return c.by + " " + c.key.String() }

// mode returns what a delete does to an object that is in use.
func (w *world) mode(object client.Object) v1alpha1.Mode {
	value, set := object.GetAnnotations()[v1alpha1.ProtectionAnnotation]
	if namespace := w.get(namespaces, "", object.GetNamespace()); !set && namespace != nil {
		value = namespace.GetAnnotations()[v1alpha1.ProtectionAnnotation]
	}
	if mode := v1alpha1.Mode(strings.ToLower(strings.TrimSpace(value))); mode == v1alpha1.ModeStrict || mode == v1alpha1.ModeHold || mode == v1alpha1.ModeNone {
		return mode
	}
	return v1alpha1.ModeRefuse
}

// closing reports whether a namespace or a CRD is terminating or gone.
func (w *world) closing(r resource, name string) bool {
	object := w.get(r, "", name)
	return object == nil || terminating(object)
}

// poolsBehind returns the pools that make an object protected: itself, or those whose picker it is.
func (w *world) poolsBehind(target client.Object) []*inferencev1.InferencePool {
	_, isPool := target.(*inferencev1.InferencePool)
	return slices.DeleteFunc(in[*inferencev1.InferencePool](w, pools, target.GetNamespace()), func(pool *inferencev1.InferencePool) bool {
		if isPool {
			return pool.UID != target.GetUID()
		}
		return pickerOf(pool) != target.GetName()
	})
}

func pickerOf(pool *inferencev1.InferencePool) string {
	if pool.Spec.EndpointPickerRef == nil {
		return ""
	}
	return string(pool.Spec.EndpointPickerRef.Name)
}

// claims returns why a pool or a Service is in use, given the pools behind it.
func (w *world) claims(target client.Object, behind []*inferencev1.InferencePool) sets.Set[claim] {
	found := sets.New[claim]()
	if len(behind) == 0 || w.closing(crds, pools.crdName()) {
		return found
	}
	if _, isPool := target.(*inferencev1.InferencePool); !isPool {
		found.Insert(w.routeClaims("", "Service", target, target)...)
	}
	for _, pool := range behind {
		found.Insert(w.routeClaims(inferencev1.GroupName, "InferencePool", pool, target)...)
		for _, annotation := range []string{v1alpha1.PinnedAnnotation, v1alpha1.ExportAnnotation} {
			if pool.Annotations[annotation] != "" && !w.closing(namespaces, pool.Namespace) {
				found.Insert(claim{by: annotation, key: client.ObjectKeyFromObject(pool), uid: pool.UID})
			}
		}
	}
	return found
}

// routeClaims returns the routes that name target, and so need used: the same object, or its picker.
func (w *world) routeClaims(group gatewayv1.Group, kind gatewayv1.Kind, target, used client.Object) (found []claim) {
	for _, r := range routeKinds {
		if w.get(crds, "", r.crdName()) == nil {
			continue
		}
		for key, route := range w.objects[r] {
			names := slices.ContainsFunc(backendsOf(route), func(ref gatewayv1.BackendObjectReference) bool {
				return ptr.Deref(ref.Group, "") == group && ptr.Deref(ref.Kind, "Service") == kind && keyOf(route, ref) == client.ObjectKeyFromObject(target)
			})
			owners := route.GetOwnerReferences()
			goesWithTarget := len(owners) == 1 && owners[0].UID == used.GetUID() && !carries(used, metav1.FinalizerOrphanDependents)
			if !names || terminating(route) || goesWithTarget {
				continue
			}
			byRoute := claim{by: kinds[r].name, key: key, uid: route.GetUID()}
			if key.Namespace == target.GetNamespace() {
				found = append(found, byRoute)
				continue
			}
			for _, grant := range w.grantsFor(r, route, group, kind, client.ObjectKeyFromObject(target)) {
				byRoute.grant = fmt.Sprint(grant.UID, grant.Generation)
				found = append(found, byRoute)
			}
		}
	}
	return found
}

// grantsFor returns the grants that let a route name a target in another namespace.
func (w *world) grantsFor(r resource, route client.Object, group gatewayv1.Group, kind gatewayv1.Kind, target client.ObjectKey) []*gatewayv1.ReferenceGrant {
	from := gatewayv1.ReferenceGrantFrom{Group: gatewayv1.GroupName, Kind: gatewayv1.Kind(kinds[r].name), Namespace: gatewayv1.Namespace(route.GetNamespace())}
	return slices.DeleteFunc(in[*gatewayv1.ReferenceGrant](w, grants, target.Namespace), func(grant *gatewayv1.ReferenceGrant) bool {
		return !slices.Contains(grant.Spec.From, from) || !slices.ContainsFunc(grant.Spec.To, func(to gatewayv1.ReferenceGrantTo) bool {
			return to.Group == group && to.Kind == kind && (to.Name == nil || string(*to.Name) == target.Name)
		})
	})
}

func keyOf(route client.Object, ref gatewayv1.BackendObjectReference) client.ObjectKey {
	return client.ObjectKey{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(route.GetNamespace()))), Name: string(ref.Name)}
}

// backendsOf returns the backends of a route's rules, and of the filters on its rules and backends.
func backendsOf(object client.Object) (found []gatewayv1.BackendObjectReference) {
	addFilter := func(mirror *gatewayv1.HTTPRequestMirrorFilter, auth *gatewayv1.HTTPExternalAuthFilter) {
		if mirror != nil {
			found = append(found, mirror.BackendRef)
		}
		if auth != nil {
			found = append(found, auth.BackendRef)
		}
	}
	switch route := object.(type) {
	case *gatewayv1.HTTPRoute:
		for _, rule := range route.Spec.Rules {
			filters := slices.Clone(rule.Filters)
			for _, backend := range rule.BackendRefs {
				found, filters = append(found, backend.BackendObjectReference), append(filters, backend.Filters...)
			}
			for _, filter := range filters {
				addFilter(filter.RequestMirror, filter.ExternalAuth)
			}
		}
	case *gatewayv1.GRPCRoute:
		for _, rule := range route.Spec.Rules {
			filters := slices.Clone(rule.Filters)
			for _, backend := range rule.BackendRefs {
				found, filters = append(found, backend.BackendObjectReference), append(filters, backend.Filters...)
			}
			for _, filter := range filters {
				addFilter(filter.RequestMirror, nil)
			}
		}
	case *gatewayv1.TLSRoute:
		for _, backend := range route.Spec.Rules[0].BackendRefs {
			found = append(found, backend.BackendObjectReference)
		}
	}
	return found
}

// timeline is a run of consecutive worlds.
type timeline []*world

// since returns the worlds from the one that was current at a revision.
func (t timeline) since(revision int64) timeline {
	later := sort.Search(len(t), func(i int) bool { return t[i].revision > revision })
	return t[max(0, later-1):]
}

// until returns the worlds up to the one that was current at a revision.
func (t timeline) until(revision int64) timeline { return t[:len(t)-len(t.since(revision))+1] }

func (t timeline) always(holds func(*world) bool) bool {
	return !slices.ContainsFunc(t, func(w *world) bool { return !holds(w) })
}

// standing returns the claims on an object that hold in every world. A route
// may leave a pool that was there from the first for one that stays to the last.
func (t timeline) standing(target client.Object) []claim {
	// A pool is behind the target in t[:until], and again in t[len(t)-toEnd:].
	until, toEnd := map[types.UID]int{}, map[types.UID]int{}
	for i := range t {
		for _, pool := range t[i].poolsBehind(target) {
			if until[pool.UID] == i {
				until[pool.UID]++
			}
		}
		for _, pool := range t[len(t)-1-i].poolsBehind(target) {
			if toEnd[pool.UID] == i {
				toEnd[pool.UID]++
			}
		}
	}
	var held sets.Set[claim]
	for i, w := range t {
		claims := w.claims(target, slices.DeleteFunc(w.poolsBehind(target), func(pool *inferencev1.InferencePool) bool {
			return until[pool.UID] <= i && i < len(t)-toEnd[pool.UID]
		}))
		if i > 0 {
			claims = claims.Intersection(held)
		}
		if held = claims; held.Len() == 0 {
			break
		}
	}
	return held.UnsortedList()
}
