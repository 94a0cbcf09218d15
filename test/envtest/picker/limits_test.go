package picker_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/picker"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

// metric scrapes a gauge or a counter that has no labels.
func (w *world) metric(port int, name string) float64 {
	w.T.Helper()
	request, err := http.NewRequestWithContext(w.T.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/metrics", port), http.NoBody)
	w.Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	w.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	w.Expect(err).NotTo(HaveOccurred())
	_, line, _ := strings.Cut(string(page), "\n"+name+" ")
	var value float64
	w.Expect(fmt.Sscan(line, &value)).To(Equal(1), name)
	return value
}

func (w *world) expectBoundedMemory(running *pickertest.Picker) {
	w.T.Helper()
	// The runtime never gives address space back, so this figure is at least its peak.
	mebibytes := w.metric(running.MetricsPort, "go_memstats_sys_bytes") / (1 << 20)
	w.T.Logf("The runtime has mapped %.0f MiB.", mebibytes)
	w.Expect(mebibytes).To(BeNumerically("<", 192))
}

func TestLargeBodiesTakeTurns(t *testing.T) {
	w := newWorld(t)
	running := w.start(pickertest.Options{Program: pickertest.Poolwarden, Plaintext: true})
	w.Expect(running.Flood(t.Context(), 200, 2<<20, 2<<20)).To(BeNumerically(">=", 15), "that many fit at once")
	w.expectBoundedMemory(running)
	w.Eventually(running.Flood).WithArguments(t.Context(), 1, 31<<20, 31<<20).Should(Equal(1))
}

func TestProxyThatStopsReadingIsRefused(t *testing.T) {
	w := newWorld(t)
	running := w.start(pickertest.Options{Program: pickertest.Poolwarden, Plaintext: true})
	var senders sync.WaitGroup
	defer senders.Wait()
	stalled, abort := context.WithCancel(t.Context())
	defer abort()
	chunk := pickertest.RequestBody(make([]byte, 32<<10), false)
	for range 3000 {
		stream, err := running.Open(stalled)
		w.Expect(err).NotTo(HaveOccurred())
		senders.Go(func() {
			for err := stream.Send(pickertest.RequestHeaders(false)); err == nil; {
				err = stream.Send(chunk)
			}
		})
	}
	w.Eventually(func() error { _, err := running.Pick(t.Context()); return err }).Should(MatchError(ContainSubstring("at its memory limit")))
	w.Expect(w.metric(running.MetricsPort, "poolwarden_picker_overload_refusals_total")).To(BeNumerically(">", 0))
	abort()
	w.expectPicks(running, endpointA, endpointB)
	w.expectBoundedMemory(running)
}

// This picker runs in the test's process, because no flag shortens its patience.
func TestLostRightsFailReadiness(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	apply := func() { w.Kubectl("apply", "-k", controlplane.Path("config", "samples", "picker")) }
	apply()
	account, err := cluster.ServiceAccount(ctx, w.key.Namespace, "llama-epp")
	w.Expect(err).NotTo(HaveOccurred())
	proxy, err := controlplane.NewProxy(account)
	w.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(proxy.Close)
	// The API server checks rights only when a watch starts, and ends one after five minutes or more.
	proxy.Intercept(func(_ controlplane.Request, rw http.ResponseWriter, r *http.Request, next http.Handler) {
		query := r.URL.Query()
		query.Set("timeoutSeconds", "2")
		r.URL.RawQuery = query.Encode()
		next.ServeHTTP(rw, r)
	})
	clients, err := picker.NewClients(proxy.Config, picker.Patience{Denied: time.Second, Otherwise: time.Hour})
	w.Expect(err).NotTo(HaveOccurred())
	options := picker.Options{Pool: w.key, EndpointSource: picker.FromPods, BindAddress: "127.0.0.1", MemoryLimit: 1 << 40}
	for _, port := range []*uint16{&options.GRPCPort, &options.HealthPort, &options.MetricsPort} {
		free, err := controlplane.FreePort(ctx)
		w.Expect(err).NotTo(HaveOccurred())
		*port = uint16(free) //nolint:gosec // a port fits
	}
	result := make(chan error, 1)
	go func() { result <- picker.Run(ctx, clients, options) }()
	t.Cleanup(func() { w.Expect(<-result).To(Succeed()) })
	probes, err := pickertest.Dial(int(options.HealthPort), nil)
	w.Expect(err).NotTo(HaveOccurred())
	defer probes.Close()
	failingFor := func() float64 { return w.metric(int(options.MetricsPort), "poolwarden_picker_watch_failing_seconds") }
	w.Eventually(probes.Health).WithArguments(ctx, "readiness").Should(Equal(healthv1.HealthCheckResponse_SERVING))

	w.Delete(&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: w.key.Namespace, Name: "llama-epp"}})
	w.Eventually(probes.Health).WithArguments(ctx, "readiness").Should(Equal(healthv1.HealthCheckResponse_NOT_SERVING))
	w.Expect(failingFor()).To(BeNumerically(">=", 1))
	w.Expect(probes.Health(ctx, "liveness")).To(Equal(healthv1.HealthCheckResponse_SERVING))

	apply()
	w.Eventually(probes.Health).WithArguments(ctx, "readiness").Should(Equal(healthv1.HealthCheckResponse_SERVING))
	w.Eventually(failingFor).Should(BeZero())
}
