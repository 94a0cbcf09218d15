package bench

import (
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

// BenchmarkUnrelatedPods makes its runs side by side, in a process each, so that they share the Pods.
func BenchmarkUnrelatedPods(b *testing.B) {
	inLab(b, func(l *lab) {
		pool := l.servingPool()
		var processes []*controlplane.Process
		for range *runs {
			operator, err := l.Cluster.StartOperator(l.ctx, controlplane.OperatorOptions{Args: []string{"--leader-elect=false", "--webhooks=false"}})
			l.Expect(err).NotTo(HaveOccurred())
			defer operator.Kill()
			ours, theirs := l.startPicker(pickertest.Poolwarden, pool), l.startPicker(pickertest.LWEPP, pool)
			defer ours.Close()
			defer theirs.Close()
			processes = append(processes, operator.Process, ours.Process, theirs.Process)
		}
		rss := func() (each []float64) {
			time.Sleep(10 * time.Second) // No event tells when a process has given memory back.
			for _, process := range processes {
				each = append(each, l.mebibytes(process, "VmRSS"))
			}
			return each
		}
		before := rss()
		l.each(sized(10000), func(i int) error {
			return fixture.RunPod(l.ctx, l.client, fixture.Pod(l.Namespace, name("web", i), "web", address(100+i)))
		})
		more := rss()
		for i := range more {
			more[i] -= before[i]
		}
		for run := range slices.Chunk(more, len(more) / *runs) {
			operator, ours, theirs := run[0], run[1], run[2]
			limit("10,000 unrelated Pods, more RSS in the operator", operator, mebibytes, atMost(2))
			record(subject{work: "10,000 unrelated Pods, more RSS in the picker", peer: "lwepp", unit: mebibytes, target: atMost(2)}, ours, theirs)
		}
	})
}

// BenchmarkUnrelatedObjects adds a batch of each kind in each run, and leaves the earlier ones there.
func BenchmarkUnrelatedObjects(b *testing.B) {
	inLab(b, func(l *lab) {
		l.skipRouteValidation()
		pprof, batch := l.newProfiler(), sized(3000)
		defer l.operate(pprof.flag()).Kill()
		heap := l.liveHeap(pprof)
		for run := range *runs {
			add := func(plural string, object func(name string) client.Object) {
				l.createEach(batch, func(i int) client.Object { return object(name("web-frontend", run*batch+i)) })
				before := heap
				heap = l.liveHeap(pprof)
				limit("3,000 more unrelated "+plural+", heap for each", (heap-before)/float64(batch), " bytes", atMost(1024))
			}
			add("Services", func(name string) client.Object {
				service := fixture.Service(l.Namespace, name)
				service.Spec.ClusterIP, service.Spec.Selector = corev1.ClusterIPNone, nil // quicker to make, and cached alike
				return service
			})
			add("routes", func(name string) client.Object {
				return fixture.HTTPRoute(l.Namespace, name, fixture.Service(l.Namespace, name))
			})
			add("Deployments", func(name string) client.Object {
				deployment := fixture.Deployment(l.Namespace, name, name, 80)
				deployment.Spec.Template.Labels["app.kubernetes.io/managed-by"] = "Helm"
				return deployment
			})
		}
	})
}
