package picker

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/poolwarden/poolwarden/datastore"
)

type metrics struct {
	picked, unavailable prometheus.Counter
	overloaded          prometheus.Counter
	inFlight            prometheus.Gauge
	handler             http.Handler
}

func newMetrics(snapshot func() *datastore.Snapshot, watches *watchHealth) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "poolwarden_picker_ready_pods", Help: "Pods that can be picked."}, func() float64 {
		if current := snapshot(); current != nil {
			return float64(current.Ready)
		}
		return 0
	})
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "poolwarden_picker_watch_failing_seconds", Help: "How long a watch has been failing, or 0."}, func() float64 {
		failingFor, _ := watches.state()
		return failingFor.Seconds()
	})
	picks := factory.NewCounterVec(prometheus.CounterOpts{Name: "poolwarden_picker_picks_total", Help: "Requests answered, by result."}, []string{"result"})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return &metrics{
		picked:      picks.WithLabelValues("picked"),
		unavailable: picks.WithLabelValues("unavailable"),
		overloaded:  factory.NewCounter(prometheus.CounterOpts{Name: "poolwarden_picker_overload_refusals_total", Help: "Streams and connections refused for lack of memory."}),
		inFlight:    factory.NewGauge(prometheus.GaugeOpts{Name: "poolwarden_picker_requests_in_flight", Help: "Requests that were routed and have not finished."}),
		handler:     mux,
	}
}
