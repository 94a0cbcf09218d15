package datastore

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/test/fixture"
)

// populate fills both sources with pools of ten Pods that all share one label. It
// returns, for each source, two versions of an object of the last pool.
func populate(pods, slices driven, pools int) (podVersions, sliceVersions [2]any) {
	for i := range pools {
		pool := fixture.Pool(namespace, fmt.Sprint("pool-", i), "")
		pool.Spec.Selector.MatchLabels["engine"] = "vllm"
		pods.SetPool(pool)
		slices.SetPool(pool)
		var pod *corev1.Pod
		var endpoints []discoveryv1.Endpoint
		for j := range 10 {
			pod = fixture.Pod(namespace, fmt.Sprint(pool.Name, "-", j), pool.Name, fmt.Sprintf("2001:db8::%x:%x", i, j))
			pod.Labels["engine"] = "vllm"
			pods.put(pod)
			endpoints = append(endpoints, listed(pod.Name, pod.Status.PodIP, true))
		}
		unready := pod.DeepCopy()
		unready.Status.Conditions = nil
		podVersions = [2]any{unready, pod}
		sliceVersions = [2]any{sliceOf(pool, pool.Name, endpoints[1:]...), sliceOf(pool, pool.Name, endpoints...)}
		slices.put(sliceVersions[1])
	}
	return podVersions, sliceVersions
}

func BenchmarkSnapshot(b *testing.B) {
	source := drivenPods().list()
	populate(source, drivenSlices("").list(), 1000)
	key := types.NamespacedName{Namespace: namespace, Name: "pool-500"}
	b.ReportAllocs()
	for b.Loop() {
		source.Snapshot(key)
	}
}

// BenchmarkEvent should report about the same time for every number of pools.
func BenchmarkEvent(b *testing.B) {
	for _, pools := range []int{10, 1000} {
		pods, slices := drivenPods().list(), drivenSlices("").list()
		podVersions, sliceVersions := populate(pods, slices, pools)
		run := func(name string, source driven, versions [2]any) {
			b.Run(fmt.Sprintf("%s/pools=%d", name, pools), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					source.put(versions[i%2])
				}
			})
		}
		run("pods", pods, podVersions)
		run("slices", slices, sliceVersions)
	}
}
