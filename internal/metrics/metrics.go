// Package metrics exports what poolwarden knows to Prometheus.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

var (
	objectLabels = []string{"kind", "namespace", "name"}

	inUse          = gauge("in_use", "Whether a pool or a picker Service is in use.")
	references     = gauge("references", "The number of routes that use a pool or a picker Service.")
	blocked        = gauge("deletion_blocked", "Whether a delete is held, or was refused in the last 15 minutes.")
	blockedSince   = gauge("deletion_blocked_since_timestamp_seconds", "When the held or refused delete was sent. Absent unless blocked.", "reason")
	ready          = gauge("pool_ready", "Whether a pool can serve.")
	readyEndpoints = gauge("pool_ready_endpoints", "The number of a pool's Pods that can take a request.")
	endpoints      = gauge("pool_endpoints", "The number of a pool's Pods, ready or not.")
)

func gauge(name, help string, moreLabels ...string) *prometheus.Desc {
	return prometheus.NewDesc("poolwarden_"+name, help, append(moreLabels, objectLabels...), nil)
}

// Metrics is a Prometheus collector. Its gauges are computed from the caches at
// each scrape, so an object's series go when it does.
type Metrics struct {
	cache      *usage.Cache
	poolUsages *informer.Store[v1alpha1.PoolUsage]
	policy     policy.Policy

	refusals *prometheus.CounterVec
	releases *prometheus.HistogramVec
}

// New returns a collector, which the caller registers.
func New(cache *usage.Cache, poolUsages *informer.Store[v1alpha1.PoolUsage], p policy.Policy) *Metrics {
	m := &Metrics{
		cache: cache, poolUsages: poolUsages, policy: p,
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "poolwarden_refusals_total", Help: "Deletes that this replica refused, not counting dry runs.",
		}, objectLabels),
		releases: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "poolwarden_release_duration_seconds", Help: "Time from finding a deleted object unused until its finalizer was gone.",
			Buckets: prometheus.ExponentialBuckets(0.002, 2, 14),
		}, []string{"kind"}),
	}
	for _, kind := range []refs.Kind{refs.KindPool, refs.KindService} {
		m.releases.WithLabelValues(string(kind))
	}
	cache.Pools.OnChange(func(before, after *refs.Pool) {
		if after == nil && before != nil {
			m.refusals.DeleteLabelValues(labelValues(before.Ref)...)
		}
	})
	cache.Services.OnChange(func(before, after *refs.Service) {
		if after == nil && before != nil {
			m.refusals.DeleteLabelValues(labelValues(before.Ref)...)
		}
	})
	return m
}

// Refused counts a refused delete.
func (m *Metrics) Refused(object refs.Ref) { m.refusals.WithLabelValues(labelValues(object)...).Inc() }

// Released records how long a release took.
func (m *Metrics) Released(kind refs.Kind, took time.Duration) {
	m.releases.WithLabelValues(string(kind)).Observe(took.Seconds())
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{inUse, references, blocked, blockedSince, ready, readyEndpoints, endpoints} {
		out <- desc
	}
	m.refusals.Describe(out)
	m.releases.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.refusals.Collect(out)
	m.releases.Collect(out)
	if !m.cache.HasSynced() {
		return // "not in use" would be a guess
	}
	pickers := map[refs.Ref]*refs.Service{}
	for _, pool := range m.cache.Pools.List() {
		var conditions []metav1.Condition
		if poolUsage := m.poolUsages.Get(pool.Key()); poolUsage != nil && poolUsage.Status.PoolUID == pool.UID {
			conditions = poolUsage.Status.Conditions
			emit(out, ready, pool.Ref, oneIf(meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady)))
			emit(out, readyEndpoints, pool.Ref, float64(poolUsage.Status.Endpoints.Ready))
			emit(out, endpoints, pool.Ref, float64(poolUsage.Status.Endpoints.Total))
		}
		m.collectUsage(out, pool.Target, conditions)
		if picker := usage.Picker(m.cache, pool); picker != nil {
			pickers[picker.Ref] = picker
		}
	}
	for _, picker := range pickers {
		m.collectUsage(out, picker.Target, picker.Conditions)
	}
}

// collectUsage does not copy the published status, which a pool held in a terminating namespace has lost.
func (m *Metrics) collectUsage(out chan<- prometheus.Metric, target refs.Target, published []metav1.Condition) {
	u := usage.Of(m.cache, target)
	condition := m.policy.DeletionBlocked(u, published, time.Now())
	// While a kind cannot be read, "not in use" and any count would be guesses.
	if m.cache.Unreadable() == nil {
		emit(out, inUse, target.Ref, oneIf(u.InUse()))
		emit(out, references, target.Ref, float64(len(u.Routes)))
	} else if u.InUse() {
		emit(out, inUse, target.Ref, 1)
	}
	emit(out, blocked, target.Ref, oneIf(condition.Status == metav1.ConditionTrue))
	if condition.Status == metav1.ConditionTrue {
		emit(out, blockedSince, target.Ref, float64(condition.LastTransitionTime.Unix()), condition.Reason)
	}
}

func emit(out chan<- prometheus.Metric, desc *prometheus.Desc, object refs.Ref, value float64, moreLabels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append(moreLabels, labelValues(object)...)...)
}

func labelValues(object refs.Ref) []string {
	return []string{string(object.Kind), object.Namespace, object.Name}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
