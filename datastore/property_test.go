package datastore

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

// The seed is fixed so that a failure repeats; -rapid.seed chooses another.
func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.steps", "100")
}

// The universe is small, so that events collide.
var (
	someNamespace = rapid.SampledFrom([]string{"east", "west"})
	somePoolName  = rapid.SampledFrom([]string{"llama", "qwen"})
	someName      = rapid.SampledFrom([]string{"a", "b", "c"})
	someAddress   = rapid.SampledFrom([]string{"192.0.2.1", "192.0.2.2", "2001:db8::1", ""})
	someLabels    = rapid.SampledFrom([]labels.Set{{"app": "x"}, {"app": "y"}, {"app": "x", "tier": "gpu"}, {"tier": "gpu"}, {}})
)

func somePool(t *rapid.T) *inferencev1.InferencePool {
	pool := llamaPool(rapid.SliceOfN(rapid.SampledFrom([]inferencev1.PortNumber{8001}), 0, 1).Draw(t, "ports")...)
	pool.Namespace, pool.Name = someNamespace.Draw(t, "namespace"), somePoolName.Draw(t, "pool")
	clear(pool.Spec.Selector.MatchLabels)
	for key, value := range someLabels.Draw(t, "selector") {
		pool.Spec.Selector.MatchLabels[inferencev1.LabelKey(key)] = inferencev1.LabelValue(value)
	}
	return pool
}

func somePod(t *rapid.T) metav1.Object {
	pod := fixture.Pod(someNamespace.Draw(t, "namespace"), someName.Draw(t, "name"), "", someAddress.Draw(t, "address"))
	pod.Labels = someLabels.Draw(t, "labels")
	switch rapid.IntRange(0, 4).Draw(t, "state") {
	case 1:
		pod.Status.Conditions = nil
	case 2:
		pod.DeletionTimestamp = &metav1.Time{}
	case 3:
		fixture.Annotated(pod, activePortsAnnotation, "8001")
	}
	return pod
}

func someSlice(t *rapid.T) metav1.Object {
	endpoint := rapid.Custom(func(t *rapid.T) discoveryv1.Endpoint {
		endpoint := listed(someName.Draw(t, "pod"), someAddress.Draw(t, "address"), rapid.Bool().Draw(t, "ready"))
		endpoint.Zone = rapid.Ptr(someName, true).Draw(t, "zone")
		return endpoint
	})
	return sliceOf(somePool(t), someName.Draw(t, "name"), rapid.SliceOfN(endpoint, 0, 3).Draw(t, "endpoints")...)
}

func TestAnyEventsEqualAFreshListing(t *testing.T) {
	t.Run("pods", rapid.MakeCheck(func(t *rapid.T) { replay(t, drivenPods, somePod) }))
	t.Run("slices", rapid.MakeCheck(func(t *rapid.T) { replay(t, func() driven { return drivenSlices("") }, someSlice) }))
}

func replay(t *rapid.T, newSource func() driven, someObject func(*rapid.T) metav1.Object) {
	source := newSource().list()
	pools, objects := map[types.NamespacedName]*inferencev1.InferencePool{}, map[types.NamespacedName]any{}
	announced, previous := map[types.NamespacedName]bool{}, map[types.NamespacedName]*Snapshot{}
	source.Subscribe(func(pool types.NamespacedName) { announced[pool] = true })
	t.Repeat(map[string]func(*rapid.T){
		"set pool": func(t *rapid.T) {
			pool := somePool(t)
			pools[keyOf(pool)] = pool
			source.SetPool(pool)
		},
		"delete pool": func(t *rapid.T) {
			key := keyOf(somePool(t))
			delete(pools, key)
			source.DeletePool(key)
		},
		"put": func(t *rapid.T) {
			object := someObject(t)
			objects[keyOf(object)] = object
			source.put(object)
		},
		"delete": func(t *rapid.T) {
			object := someObject(t)
			delete(objects, keyOf(object))
			source.delete(object)
		},
		"miss a delete and list again": func(t *rapid.T) {
			delete(objects, keyOf(someObject(t)))
			source.list(slices.Collect(maps.Values(objects))...)
		},
		"": func(t *rapid.T) {
			fresh := newSource()
			for _, pool := range pools {
				fresh.SetPool(pool)
			}
			fresh.list(slices.Collect(maps.Values(objects))...)
			for _, key := range everyPoolKey {
				got := source.Snapshot(key)
				if want := fresh.Snapshot(key); !same(want, got) {
					t.Fatalf("%s:\ngot  %+v\nwant %+v", key, got, want)
				}
				if before := previous[key]; announced[key] == same(before, got) {
					t.Fatalf("%s: announced is %t for the change from %v to %v", key, announced[key], before, got)
				}
				previous[key] = got
				checkSelectedPods(t, got, objects)
			}
			clear(announced)
		},
	})
}

// same compares snapshots as text, in which a nil list equals an empty one.
func same(a, b *Snapshot) bool { return a == b || fmt.Sprint(a) == fmt.Sprint(b) }

var everyPoolKey = []types.NamespacedName{
	{Namespace: "east", Name: "llama"}, {Namespace: "east", Name: "qwen"}, {Namespace: "west", Name: "llama"}, {Namespace: "west", Name: "qwen"},
}

// checkSelectedPods holds the label index against Kubernetes' own selectors.
func checkSelectedPods(t *rapid.T, snapshot *Snapshot, objects map[types.NamespacedName]any) {
	for _, object := range objects {
		pod, isPod := object.(*corev1.Pod)
		if !isPod || snapshot == nil || pod.Namespace != snapshot.Pool.Key.Namespace {
			continue
		}
		want := pod.Status.PodIP != "" && len(snapshot.Pool.Selector) > 0 && labels.SelectorFromSet(snapshot.Pool.Selector).Matches(labels.Set(pod.Labels))
		if got := slices.ContainsFunc(snapshot.Endpoints, func(e Endpoint) bool { return e.Name == pod.Name }); got != want {
			t.Fatalf("Pod %s in %s: got %t, want %t", pod.Name, snapshot.Pool.Key, got, want)
		}
	}
}
