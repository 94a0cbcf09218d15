package bench

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

const unrelated = 10000

func BenchmarkUnrelatedPods(b *testing.B) {
	inLab(b, func(l *lab) {
		operator := l.operate()
		defer operator.Kill()
		pool := l.servingPool()
		ours, theirs := l.startPicker(pickertest.Poolwarden, pool), l.startPicker(pickertest.LWEPP, pool)
		defer ours.Close()
		defer theirs.Close()
		rss := func() (each [3]float64) {
			time.Sleep(10 * time.Second)
			for i, process := range []*controlplane.Process{operator.Process, ours.Process, theirs.Process} {
				each[i] = l.mebibytes(process, "VmRSS")
			}
			return each
		}
		before := rss()
		l.each(unrelated, func(i int) error {
			return fixture.RunPod(l.ctx, l.client, fixture.Pod(l.Namespace, name("web", i), "web", address(100+i)))
		})
		after := rss()
		limit("10,000 unrelated Pods, more RSS in the operator", after[0]-before[0], "MiB", "", 2)
		limit("10,000 unrelated Pods, more RSS in the picker", after[1]-before[1], "MiB", fmt.Sprintf("lwepp: %.1f MiB", after[2]-before[2]), 2)
	})
}

func BenchmarkUnrelatedObjects(b *testing.B) {
	inLab(b, func(l *lab) {
		port, err := controlplane.FreePort(l.ctx)
		l.Expect(err).NotTo(HaveOccurred())
		defer l.operate(fmt.Sprintf("--pprof-bind-address=127.0.0.1:%d", port)).Kill()
		liveHeap := func() (bytes float64) {
			l.rest()
			for range 2 { // pooled buffers outlast one collection
				request, err := http.NewRequestWithContext(l.ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/debug/pprof/heap?gc=1&debug=1", port), http.NoBody)
				l.Expect(err).NotTo(HaveOccurred())
				response, err := http.DefaultClient.Do(request)
				l.Expect(err).NotTo(HaveOccurred())
				profile, err := io.ReadAll(response.Body)
				l.Expect(err, response.Body.Close()).To(Succeed())
				bytes = l.number(string(profile), `# HeapAlloc = (\d+)`)
			}
			return bytes
		}
		empty := liveHeap()
		l.createEach(unrelated, func(i int) client.Object {
			service := fixture.Service(l.Namespace, name("web-frontend", i))
			service.Spec.ClusterIP, service.Spec.Selector = corev1.ClusterIPNone, nil // quicker to make, and cached alike
			return service
		})
		withServices := liveHeap()
		l.createEach(unrelated, func(i int) client.Object {
			return fixture.HTTPRoute(l.Namespace, name("web-frontend", i), fixture.Service(l.Namespace, name("web-frontend", i)))
		})
		withRoutes := liveHeap()
		l.createEach(unrelated, func(i int) client.Object {
			deployment := fixture.Deployment(l.Namespace, name("web-frontend", i), name("web-frontend", i), 80)
			deployment.Spec.Template.Labels["app.kubernetes.io/managed-by"] = "Helm"
			return deployment
		})
		limit("10,000 unrelated Services, heap for each", (withServices-empty)/unrelated, "bytes", "", 1024)
		limit("10,000 unrelated routes, heap for each", (withRoutes-withServices)/unrelated, "bytes", "", 1024)
		limit("10,000 unrelated Deployments, heap for each", (liveHeap()-withRoutes)/unrelated, "bytes", "", 1024)
	})
}
