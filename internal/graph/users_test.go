package graph

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// world is a pool, its picker, and one route to the pool.
type world struct {
	Memory

	pool   *inferencev1.InferencePool
	picker *corev1.Service
	route  *gatewayv1.HTTPRoute
}

func ownedBy(uids ...types.UID) (owners []metav1.OwnerReference) {
	for _, uid := range uids {
		owners = append(owners, metav1.OwnerReference{UID: uid})
	}
	return owners
}

func deleted(ref kinds.Ref) *kinds.Object {
	return &kinds.Object{Ref: ref, DeletedAt: new(metav1.Now())}
}

func TestUsers(t *testing.T) {
	chat := []string{"chat"}
	claim := func(w *world) {
		w.route.Spec.Rules = nil
		w.pool.Annotations = map[string]string{v1alpha1.PinnedAnnotation: "", v1alpha1.ExportAnnotation: "ClusterSet"}
	}
	for name, tc := range map[string]struct {
		change       func(w *world)
		pool, picker []string
	}{
		"a route":                          {func(*world) {}, chat, chat},
		"with weight 0":                    {func(w *world) { w.route.Spec.Rules[0].BackendRefs[0].Weight = new(int32(0)) }, []string{"chat at 0"}, []string{"chat at 0"}},
		"that is terminating":              {func(w *world) { w.route.DeletionTimestamp = new(metav1.Now()) }, nil, nil},
		"that only the pool owns":          {func(w *world) { w.route.OwnerReferences = ownedBy("pool") }, nil, chat},
		"that only the picker owns":        {func(w *world) { w.picker.UID, w.route.OwnerReferences = "picker", ownedBy("picker") }, chat, nil},
		"that has a second owner":          {func(w *world) { w.route.OwnerReferences = ownedBy("pool", "other") }, chat, chat},
		"that an earlier pool owned":       {func(w *world) { w.route.OwnerReferences = ownedBy("earlier") }, chat, chat},
		"elsewhere, ungranted":             {func(w *world) { w.route.Namespace = "tenant" }, nil, nil},
		"to the picker itself":             {func(w *world) { w.route.Spec.Rules = fixture.Rules(w.picker) }, nil, chat},
		"to both, counted once":            {func(w *world) { w.route.Spec.Rules = fixture.Rules(w.picker, w.pool) }, chat, chat},
		"while the CRD is terminating":     {func(w *world) { w.Put(deleted(kinds.PoolKind.CRD())) }, nil, nil},
		"in a terminating namespace":       {func(w *world) { w.Put(deleted(kinds.NamespaceKind.Ref("", "models"))) }, chat, chat},
		"a pin and an export":              {claim, []string{"pinned", "exported"}, []string{"pinned", "exported"}},
		"those in a terminating namespace": {func(w *world) { claim(w); w.Put(deleted(kinds.NamespaceKind.Ref("", "models"))) }, nil, nil},
		"elsewhere, granted": {func(w *world) {
			w.route.Namespace = "tenant"
			w.Put(kinds.GrantKind.Summarize(fixture.Grant("models", "grant", "tenant")))
		}, chat, chat},
		"to the picker, with a grant for pools only": {func(w *world) {
			w.route.Namespace, w.route.Spec.Rules = "tenant", fixture.Rules(w.picker)
			w.Put(kinds.GrantKind.Summarize(fixture.Grant("models", "grant", "tenant")))
		}, nil, nil},
		"to a Service that is no picker": {func(w *world) {
			w.route.Spec.Rules, w.pool.Spec.EndpointPickerRef = fixture.Rules(w.picker), nil
		}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{pool: fixture.Pool("models", "llama", "epp"), picker: fixture.Service("models", "epp")}
			w.pool.UID, w.route = "pool", fixture.HTTPRoute("models", "chat", w.pool)
			tc.change(w)
			w.Put(kinds.PoolOf(w.pool))
			w.Put(fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, w.route))
			if diff := cmp.Diff(tc.pool, w.users(kinds.PoolOf(w.pool).Object)); diff != "" {
				t.Errorf("the pool's users, -want +got:\n%s", diff)
			}
			if diff := cmp.Diff(tc.picker, w.users(kinds.ServiceOf(w.picker).Object)); diff != "" {
				t.Errorf("the picker's users, -want +got:\n%s", diff)
			}
		})
	}
}

func (w *world) users(target kinds.Object) (names []string) {
	u := Users(w, target)
	for _, route := range u.Routes {
		if route.ZeroWeight {
			names = append(names, route.Name+" at 0")
		} else {
			names = append(names, route.Name)
		}
	}
	for range u.Pinned {
		names = append(names, "pinned")
	}
	for range u.Exported {
		names = append(names, "exported")
	}
	return names
}
