package faults

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// audit compares a world with what a fresh computation says that it should hold.
type audit struct {
	*world
	settings

	differences []string
}

// differences returns all that keeps some namespaces from being at rest.
func differences(w *world, s settings, names []string) []string {
	a := &audit{world: w, settings: s}
	for _, name := range names {
		if namespace := w.get(namespaces, "", name); namespace != nil {
			a.expect(namespace, "terminating", terminating(namespace), false)
		}
		shadows := map[string]bool{}
		for _, pool := range in[*inferencev1.InferencePool](w, pools, name) {
			shadows[v1alpha1.ShadowServiceName(pool.Name)] = a.pool(pool)
		}
		for _, poolUsage := range in[*v1alpha1.PoolUsage](w, poolUsages, name) {
			a.expect(poolUsage, "has a pool", w.get(pools, name, poolUsage.Name) != nil, true)
		}
		for _, service := range in[*corev1.Service](w, services, name) {
			if service.Labels[v1alpha1.RoleLabel] == v1alpha1.RoleShadow {
				a.expect(service, "wanted", shadows[service.Name], true)
			} else {
				a.service(service)
			}
		}
	}
	slices.Sort(a.differences)
	return a.differences
}

func (a *audit) expect(object client.Object, what string, got, want any) bool {
	same := reflect.DeepEqual(got, want)
	if !same {
		a.differences = append(a.differences, fmt.Sprintf("%T %s: %s is %v, want %v", object, client.ObjectKeyFromObject(object), what, got, want))
	}
	return same
}

// use is what the model says about a pool or a picker Service.
type use struct {
	routes []v1alpha1.RouteReference
	reason string
	inUse  bool
	held   bool
}

func (a *audit) use(target client.Object) (u use) {
	by := map[string]bool{}
	for c := range a.claims(target, a.poolsBehind(target)) {
		by[c.by] = true
		if c.by != v1alpha1.PinnedAnnotation && c.by != v1alpha1.ExportAnnotation {
			u.routes = append(u.routes, v1alpha1.RouteReference{Kind: c.by, Namespace: c.key.Namespace, Name: c.key.Name})
		}
	}
	slices.SortFunc(u.routes, func(x, y v1alpha1.RouteReference) int {
		return cmp.Or(cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	u.routes, u.inUse = slices.Compact(u.routes), len(by) > 0
	u.held = u.inUse && terminating(target) && carries(target, v1alpha1.Finalizer)
	switch {
	case len(u.routes) > 0:
		u.reason = v1alpha1.ReasonReferencedByRoutes
	case by[v1alpha1.PinnedAnnotation]:
		u.reason = v1alpha1.ReasonPinned
	case u.inUse:
		u.reason = v1alpha1.ReasonExported
	default:
		u.reason = v1alpha1.ReasonNotInUse
	}
	return u
}

func (a *audit) finalizer(target client.Object, u use) {
	want := len(a.poolsBehind(target)) > 0 && a.mode(target) != v1alpha1.ModeNone
	if terminating(target) {
		want = want && u.held // none can be added now
		for _, collector := range []string{metav1.FinalizerDeleteDependents, metav1.FinalizerOrphanDependents} {
			a.expect(target, "waiting for the garbage collector", carries(target, collector), false)
		}
	}
	a.expect(target, "the finalizer", carries(target, v1alpha1.Finalizer), want)
}

func (a *audit) useConditions(target client.Object, conditions []metav1.Condition, u use) {
	a.expect(target, "InUse", reasonOf(conditions, v1alpha1.ConditionInUse), u.reason)
	a.condition(target, conditions, v1alpha1.ConditionInUse, u.inUse)
	blocked := reasonOf(conditions, v1alpha1.ConditionDeletionBlocked)
	a.condition(target, conditions, v1alpha1.ConditionDeletionBlocked, blocked != v1alpha1.ReasonNotBlocked)
	switch {
	case u.held:
		a.expect(target, "DeletionBlocked", blocked, v1alpha1.ReasonHeld)
	case !u.inUse || blocked != v1alpha1.ReasonRefused: // the note of a refusal is best effort
		a.expect(target, "DeletionBlocked", blocked, v1alpha1.ReasonNotBlocked)
	}
}

func (a *audit) condition(object client.Object, conditions []metav1.Condition, conditionType string, holds bool) {
	want := metav1.ConditionFalse
	if holds {
		want = metav1.ConditionTrue
	}
	a.expect(object, conditionType, ptr.Deref(meta.FindStatusCondition(conditions, conditionType), metav1.Condition{}).Status, want)
}

func reasonOf(conditions []metav1.Condition, conditionType string) string {
	return ptr.Deref(meta.FindStatusCondition(conditions, conditionType), metav1.Condition{}).Reason
}

func (a *audit) service(service *corev1.Service) {
	u := a.use(service)
	a.finalizer(service, u)
	if len(a.poolsBehind(service)) == 0 {
		a.expect(service, "the role", service.Labels[v1alpha1.RoleLabel], "")
		a.expect(service, "the number of conditions", len(service.Status.Conditions), 0)
		return
	}
	a.expect(service, "the role", service.Labels[v1alpha1.RoleLabel], v1alpha1.RolePicker)
	a.useConditions(service, service.Status.Conditions, u)
}

// pool audits a pool and what belongs to it, and reports whether that includes a shadow Service.
func (a *audit) pool(pool *inferencev1.InferencePool) (shadowed bool) {
	u := a.use(pool)
	a.finalizer(pool, u)
	entry := slices.IndexFunc(pool.Status.Parents, func(p inferencev1.ParentStatus) bool { return p.ControllerName == v1alpha1.ControllerName })
	wanted := a.PoolStatus == "held" && u.held || a.PoolStatus == "in-use" && u.inUse
	if a.expect(pool, "our status entry", entry >= 0, wanted) && entry >= 0 {
		a.useConditions(pool, pool.Status.Parents[entry].Conditions, u)
	}
	shadowed = a.Shadows == "always" || a.Shadows == "in-use" && u.inUse
	poolUsage, found := a.get(poolUsages, pool.Namespace, pool.Name).(*v1alpha1.PoolUsage)
	if !a.expect(pool, "its PoolUsage", found, true) {
		return shadowed
	}
	status := poolUsage.Status
	a.useConditions(poolUsage, status.Conditions, u)
	a.expect(poolUsage, "poolUID", status.PoolUID, pool.UID)
	a.expect(poolUsage, "observedPoolGeneration", status.ObservedPoolGeneration, pool.Generation)
	a.expect(poolUsage, "mode", status.Mode, a.mode(pool))
	a.expect(poolUsage, "referencedBy", status.ReferencedBy, u.routes)
	a.expect(poolUsage, "referenceCount", int(status.ReferenceCount), len(u.routes))
	endpoints := a.endpoints(pool)
	a.expect(poolUsage, "endpoints", status.Endpoints, endpoints)
	picker := a.pickerState(pool)
	a.expect(poolUsage, "picker.state", ptr.Deref(status.Picker, v1alpha1.PickerStatus{}).State, picker)
	pickerReady := picker == "" || picker == v1alpha1.PickerStateReady
	for conditionType, holds := range map[string]bool{
		v1alpha1.ConditionResolvedRefs:       picker != v1alpha1.PickerStateNotFound,
		v1alpha1.ConditionPickerReady:        pickerReady,
		v1alpha1.ConditionEndpointsReady:     endpoints.Ready > 0,
		v1alpha1.ConditionShadowServiceReady: shadowed,
		v1alpha1.ConditionReady:              pickerReady && endpoints.Ready > 0,
	} {
		a.condition(poolUsage, status.Conditions, conditionType, holds)
	}
	if shadowed {
		a.shadow(pool, poolUsage)
	} else {
		a.expect(poolUsage, "shadowService", status.ShadowService, "")
	}
	return shadowed
}

func (a *audit) shadow(pool *inferencev1.InferencePool, poolUsage *v1alpha1.PoolUsage) {
	name := v1alpha1.ShadowServiceName(pool.Name)
	a.expect(poolUsage, "shadowService", poolUsage.Status.ShadowService, name)
	shadow, found := a.get(services, pool.Namespace, name).(*corev1.Service)
	if !a.expect(pool, "its shadow Service", found, true) {
		return
	}
	a.expect(shadow, "owned by the PoolUsage", metav1.IsControlledBy(shadow, poolUsage), true)
	a.expect(shadow, "clusterIP", shadow.Spec.ClusterIP, corev1.ClusterIPNone)
	a.expect(shadow, "the selector", fmt.Sprint(shadow.Spec.Selector), fmt.Sprint(pool.Spec.Selector.MatchLabels))
	a.expect(shadow, "the number of ports", len(shadow.Spec.Ports), len(pool.Spec.TargetPorts))
}

// endpoints counts a pool's Pods, which is what the datastore must hold from either source.
func (a *audit) endpoints(pool *inferencev1.InferencePool) (counts v1alpha1.EndpointCounts) {
	for _, pod := range in[*corev1.Pod](a.world, pods, pool.Namespace) {
		if pod.Status.PodIP == "" || pod.Labels[fixture.AppLabel] != string(pool.Spec.Selector.MatchLabels[fixture.AppLabel]) {
			continue
		}
		if counts.Total++; pod.Status.Conditions[0].Status == corev1.ConditionTrue {
			counts.Ready++
		}
	}
	return counts
}

func (a *audit) pickerState(pool *inferencev1.InferencePool) v1alpha1.PickerState {
	switch picker := a.get(services, pool.Namespace, pickerOf(pool)); {
	case pickerOf(pool) == "":
		return ""
	case picker == nil:
		return v1alpha1.PickerStateNotFound
	case terminating(picker):
		return v1alpha1.PickerStateTerminating
	}
	for _, slice := range in[*discoveryv1.EndpointSlice](a.world, podSlices, pool.Namespace) {
		if slice.Labels[discoveryv1.LabelServiceName] == pickerOf(pool) &&
			slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }) {
			return v1alpha1.PickerStateReady
		}
	}
	return v1alpha1.PickerStateNotReady
}
