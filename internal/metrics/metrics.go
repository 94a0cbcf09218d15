// Package metrics exports what poolwarden knows to Prometheus.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

var (
	objectLabels = []string{"kind", "namespace", "name"}

	inUse          = gauge("in_use", "Whether a pool or a picker Service is in use.")
	references     = gauge("references", "The number of routes that use a pool or a picker Service.")
	blocked        = gauge("deletion_blocked", "Whether a delete is held, cannot finish, or was refused in the last 15 minutes.")
	blockedSince   = gauge("deletion_blocked_since_timestamp_seconds", "When the blocked delete was sent. Absent unless blocked.", "reason")
	mode           = gauge("protection_mode", "The mode in force for a pool or a picker Service. Always 1.", "mode")
	ready          = gauge("pool_ready", "Whether a pool's picker resolves, and it and a model server are ready.")
	serving        = gauge("pool_serving", "Whether no problem is known that would make a pool's requests fail.", "reason")
	protected      = gauge("pool_protected", "Whether a delete gets the answer that a pool's mode promises.", "reason")
	readyEndpoints = gauge("pool_ready_endpoints", "The number of a pool's Pods that can take a request.")
	endpoints      = gauge("pool_endpoints", "The number of a pool's Pods that have an address, ready or not.")
	missingPools   = gauge("route_missing_pools", "The number of pools that a route sends requests to, and that do not exist. Absent if none.")

	defaultMode = prometheus.NewDesc("poolwarden_default_protection_mode", "The mode where no annotation says. Always 1.", []string{"mode"}, nil)
)

func gauge(name, help string, moreLabels ...string) *prometheus.Desc {
	return prometheus.NewDesc("poolwarden_"+name, help, append(moreLabels, objectLabels...), nil)
}

// Metrics is a Prometheus collector. Its gauges are computed from the caches at
// each scrape, so an object's series go when it does.
type Metrics struct {
	cache  *evidence.Cache
	policy policy.Policy
	health *health.State

	overrides *prometheus.CounterVec
	refusals  *prometheus.CounterVec
	releases  *prometheus.HistogramVec
}

// New returns a collector, which the caller registers.
func New(cache *evidence.Cache, p policy.Policy, state *health.State) *Metrics {
	m := &Metrics{
		cache: cache, policy: p, health: state,
		overrides: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "poolwarden_overrides_total", Help: "Requests that this replica admitted although they cut a route or lowered a mode in use, not counting dry runs.",
		}, []string{"kind", "reason"}),
		refusals: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "poolwarden_refusals_total", Help: "Deletes that this replica refused, not counting dry runs.",
		}, objectLabels),
		releases: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "poolwarden_release_duration_seconds", Help: "Time from finding a deleted object unused until its finalizer was gone.",
			Buckets: prometheus.ExponentialBuckets(0.002, 2, 14),
		}, []string{"kind"}),
	}
	for _, kind := range kinds.Where(func(kind *kinds.Kind) bool { return kind.Finalized }) {
		m.releases.WithLabelValues(kind.String())
	}
	for _, kind := range kinds.Where((*kinds.Kind).TakesMode) {
		// A series that starts at 0 lets increase() see the first request.
		m.overrides.WithLabelValues(kind.String(), events.DeletionUnprotected)
		m.overrides.WithLabelValues(kind.String(), events.ProtectionLowered)
		if !kind.Finalized {
			m.overrides.WithLabelValues(kind.String(), events.PathCut)
		}
		if !kind.Cached {
			continue
		}
		cache.OnChange(kind, func(before, after kinds.Node) {
			if after == nil && before != nil {
				m.refusals.DeleteLabelValues(labelValues(before.Meta().Ref)...)
			}
		})
	}
	return m
}

// Refused counts a refused delete.
func (m *Metrics) Refused(object kinds.Ref) { m.refusals.WithLabelValues(labelValues(object)...).Inc() }

// Overridden counts a request that went on record with the reason of an Event.
func (m *Metrics) Overridden(kind *kinds.Kind, reason string) {
	m.overrides.WithLabelValues(kind.String(), reason).Inc()
}

// Released records how long a release took.
func (m *Metrics) Released(kind *kinds.Kind, took time.Duration) {
	m.releases.WithLabelValues(kind.String()).Observe(took.Seconds())
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{inUse, references, blocked, blockedSince, mode, ready, serving, protected, readyEndpoints, endpoints, missingPools, defaultMode} {
		out <- desc
	}
	m.overrides.Describe(out)
	m.refusals.Describe(out)
	m.releases.Describe(out)
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	m.overrides.Collect(out)
	m.refusals.Collect(out)
	m.releases.Collect(out)
	out <- prometheus.MustNewConstMetric(defaultMode, prometheus.GaugeValue, 1, string(m.policy.DefaultMode))
	if !m.cache.ForUsage().HasSynced() {
		return // "not in use" would be a guess
	}
	pools, _ := graph.List[*kinds.Pool](m.cache, kinds.PoolKind, metav1.NamespaceAll)
	for _, pool := range pools {
		record := graph.Record(m.cache, pool.Object)
		if record.PoolUID != "" {
			emit(out, ready, pool.Ref, oneIf(meta.IsStatusConditionTrue(record.Conditions, v1alpha1.ConditionReady)))
			emit(out, readyEndpoints, pool.Ref, float64(record.Endpoints.Ready))
			emit(out, endpoints, pool.Ref, float64(record.Endpoints.Total))
		}
		emitCondition(out, serving, pool.Ref, meta.FindStatusCondition(record.Conditions, v1alpha1.ConditionServing))
		emitCondition(out, protected, pool.Ref, meta.FindStatusCondition(record.Conditions, v1alpha1.ConditionProtected))
		m.collectUsage(out, pool.Object, record.Conditions)
	}
	for _, picker := range m.pickers() {
		m.collectUsage(out, picker.Object, picker.Conditions)
	}
	for _, kind := range kinds.Referrers() {
		for _, route := range m.cache.List(graph.Source{Kind: kind}) {
			if missing := graph.MissingPools(m.cache, route.(*kinds.Route)); len(missing) > 0 {
				emit(out, missingPools, route.Meta().Ref, float64(len(missing)))
			}
		}
	}
}

// pickers returns the Services that a pool of either group names, and those that cannot be released, which may have outlived their pools.
func (m *Metrics) pickers() map[kinds.Ref]*kinds.Service {
	pickers := map[kinds.Ref]*kinds.Service{}
	for _, kind := range kinds.Pools() {
		for _, pool := range m.cache.List(graph.Source{Kind: kind}) {
			if picker := graph.Picker(m.cache, pool.(*kinds.Pool)); picker != nil {
				pickers[picker.Ref] = picker
			}
		}
	}
	for _, ref := range m.health.Releases.Objects() {
		if service := graph.Get[*kinds.Service](m.cache, ref); service != nil {
			pickers[ref] = service
		}
	}
	return pickers
}

// collectUsage does not copy the published status, which a pool held in a terminating namespace has lost.
func (m *Metrics) collectUsage(out chan<- prometheus.Metric, target kinds.Object, published []metav1.Condition) {
	u := graph.Users(m.cache, target)
	condition := m.policy.DeletionBlocked(u, m.health.WithFailedRelease(target, published), time.Now())
	// While a kind cannot be read, "not in use" and any count would be guesses.
	if len(u.Gaps) == 0 {
		emit(out, inUse, target.Ref, oneIf(u.InUse()))
		emit(out, references, target.Ref, float64(len(u.Routes)))
	} else if u.InUse() {
		emit(out, inUse, target.Ref, 1)
	}
	emit(out, mode, target.Ref, 1, string(m.policy.Protection(target, u.Namespace).Mode))
	emit(out, blocked, target.Ref, oneIf(condition.Status == metav1.ConditionTrue))
	if condition.Status == metav1.ConditionTrue {
		emit(out, blockedSince, target.Ref, float64(condition.LastTransitionTime.Unix()), condition.Reason)
	}
}

func emit(out chan<- prometheus.Metric, desc *prometheus.Desc, object kinds.Ref, value float64, moreLabels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append(moreLabels, labelValues(object)...)...)
}

// emitCondition labels a condition with its reason. One that is not known has no series.
func emitCondition(out chan<- prometheus.Metric, desc *prometheus.Desc, object kinds.Ref, condition *metav1.Condition) {
	if condition != nil && condition.Status != metav1.ConditionUnknown {
		emit(out, desc, object, oneIf(condition.Status == metav1.ConditionTrue), condition.Reason)
	}
}

func labelValues(object kinds.Ref) []string {
	return []string{object.Kind.String(), object.Namespace, object.Name}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
