package install_test

import (
	"context"
	"net/http"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestMetricsDoNotTakeUnreadableRoutesForNone(t *testing.T) {
	s := scenario.New(t, cluster)
	used, idle := fixture.Pool(s.Namespace, "used", ""), fixture.Pool(s.Namespace, "idle", "")
	route := fixture.HTTPRoute(s.Namespace, "chat", used)
	s.Create(used, idle, route)

	proxy := must(controlplane.NewProxy(cluster.Config))(s)
	defer proxy.Close()
	readable, forbid := context.WithCancel(t.Context())
	defer forbid()
	proxy.Intercept(func(call controlplane.Request, response http.ResponseWriter, request *http.Request, next http.Handler) {
		switch {
		case call.Resource != "grpcroutes":
			next.ServeHTTP(response, request)
		case readable.Err() == nil:
			next.ServeHTTP(response, request.WithContext(readable)) // a watch that is under way ends too
		default:
			http.Error(response, "the role has changed", http.StatusForbidden)
		}
	})

	cache := evidence.NewCache(must(kube.Connect(proxy.Config))(s))
	registry := prometheus.NewPedanticRegistry()
	s.Expect(registry.Register(metrics.New(cache, policy.Policy{}, &health.State{}))).To(Succeed())
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = cache.Start(ctx) })

	// gauge returns a metric's values in this namespace, by the name of the object.
	gauge := func(name string) map[string]float64 {
		values := map[string]float64{}
		for _, family := range must(registry.Gather())(s) {
			for _, series := range family.GetMetric() {
				labels := map[string]string{}
				for _, label := range series.GetLabel() {
					labels[label.GetName()] = label.GetValue()
				}
				if family.GetName() == name && labels["namespace"] == s.Namespace {
					values[labels["name"]] = series.GetGauge().GetValue()
				}
			}
		}
		return values
	}
	s.Eventually(gauge).WithArguments("poolwarden_in_use").Should(Equal(map[string]float64{"used": 1, "idle": 0}))
	s.Expect(gauge("poolwarden_references")).To(Equal(map[string]float64{"used": 1, "idle": 0}))

	forbid()
	s.Eventually(cache.Need).WithArguments(graph.Source{Kind: kinds.GRPCRouteKind}).Should(HaveOccurred())
	s.Expect(gauge("poolwarden_in_use")).To(Equal(map[string]float64{"used": 1}))
	s.Expect(gauge("poolwarden_references")).To(BeEmpty())
	s.Delete(route)
	s.Delete(used)
	s.Delete(idle)
}
