package bench

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/fixture"
)

// BenchmarkAdmission switches the webhooks on and off in rounds, so that drift in the machine falls on both sides.
func BenchmarkAdmission(b *testing.B) {
	const rounds, warmUp, perRound = 4, 50, 250
	inLab(b, func(l *lab) {
		operator := l.operate()
		defer operator.Kill()
		pool, busy := fixture.Pool(l.Namespace, "llama", "epp"), fixture.Pool(l.Namespace, "busy", "epp")
		l.Create(fixture.Service(l.Namespace, "epp"), pool, busy, fixture.HTTPRoute(l.Namespace, "chat", pool))
		l.AwaitFinalizer(pool)

		routes := 0
		sample := func(into *[]time.Duration, request func()) {
			for i := range warmUp + perRound {
				if took := timed(request); i >= warmUp {
					*into = append(*into, took)
				}
			}
		}
		createRoute := func() {
			routes++
			l.Create(fixture.HTTPRoute(l.Namespace, name("route", routes), busy))
		}
		var judged, unjudged, refused, dryRun []time.Duration
		for range rounds {
			l.rest()
			sample(&judged, createRoute)
			sample(&refused, func() { l.Expect(l.client.Delete(l.ctx, pool)).To(MatchError(apierrors.IsForbidden, "Forbidden")) })

			l.Expect(l.Cluster.RemoveWebhooks(l.ctx)).To(Succeed())
			l.rest()
			sample(&unjudged, createRoute)
			sample(&dryRun, func() { l.Delete(pool, client.DryRunAll) })

			l.Expect(l.Cluster.InstallWebhooks(l.ctx, operator.WebhookPort)).To(Succeed())
			l.Expect(l.Cluster.WaitForWebhooks(l.ctx)).To(Succeed())
		}
		compare("Creating a route that names a pool, p50", percentile(judged, 50), "no webhook", percentile(unjudged, 50), 1.3)
		compare("Creating a route that names a pool, p99", percentile(judged, 99), "no webhook", percentile(unjudged, 99), 1.3)
		compare("A refused delete, p50", percentile(refused, 50), "a dry run, no webhook", percentile(dryRun, 50), 2)
	})
}
