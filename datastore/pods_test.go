package datastore

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestPodUpdates(t *testing.T) {
	active := func(ports string) func(*corev1.Pod) {
		return func(p *corev1.Pod) { fixture.Annotated(p, activePortsAnnotation, ports) }
	}
	for name, test := range map[string]struct {
		change func(*corev1.Pod)
		want   string
	}{
		"loses its label":   {change: func(p *corev1.Pod) { p.Labels = nil }},
		"loses its address": {change: func(p *corev1.Pod) { p.Status = corev1.PodStatus{} }},
		"succeeds":          {change: func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded }},
		"fails":             {change: func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed }},
		"has no conditions": {func(p *corev1.Pod) { p.Status.Conditions = nil }, "a [192.0.2.1] [8000 8001] unready"},
		"terminates":        {func(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{} }, "a [192.0.2.1] [8000 8001] terminating"},
		"has only podIP":    {func(p *corev1.Pod) { p.Status.PodIPs = nil }, "a [192.0.2.1] [8000 8001] ready"},
		"is dual stack": {
			func(p *corev1.Pod) { p.Status.PodIPs = []corev1.PodIP{{IP: "2001:db8::1"}, {IP: "192.0.2.1"}} },
			"a [192.0.2.1 2001:db8::1] [8000 8001] ready",
		},
		"has one active port":    {active("8001"), "a [192.0.2.1] [8001] ready"},
		"lists odd active ports": {active("x, 8000 ,,9000,-1,73537"), "a [192.0.2.1] [8000] ready"},
		"has no active port":     {active(""), "a [192.0.2.1] [] unready"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := llamaPod("a", "192.0.2.1")
			source := drivenPods().list(pod)
			source.SetPool(llamaPool(8001))
			test.change(pod)
			source.put(pod)
			if test.want == "" {
				source.expect(t)
			} else {
				source.expect(t, test.want)
			}
		})
	}
}

func TestPodsAreKeptStripped(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const pods, ballast = 1000, 16 << 10
	source := drivenPods().list()
	before := heap()
	for i := range pods {
		source.put(fixture.Annotated(llamaPod(fmt.Sprint("pod-", i), "192.0.2.1"), "ballast", strings.Repeat("x", ballast)))
	}
	if after := heap(); after > before+pods<<10 {
		t.Errorf("each Pod keeps %d bytes, want at most 1 KiB", (after-before)/pods)
	}
	runtime.KeepAlive(source)
}
