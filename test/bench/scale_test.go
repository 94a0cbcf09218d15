package bench

import (
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BenchmarkByHandScale starts the operator on ten namespaces of 1,000 pools, and on one. It makes one run, which is long.
func BenchmarkByHandScale(b *testing.B) {
	pools := sized(1000)
	start := func(fleets int) (took time.Duration, peak float64) {
		inLab(b, func(l *lab) {
			l.skipRouteValidation()
			setUp := timed(func() {
				for range fleets {
					l.newFleet(pools).addRoutes().addWorkloads(func(workload client.Object) error { return l.client.Create(l.ctx, workload) })
				}
			})
			s := l.firstStart(fleets * pools)
			defer s.Kill()
			took, peak = s.took, l.mebibytes(s.Process, "VmHWM")
			b.Logf("Creating the objects took %s.", setUp.Round(time.Second))
		})
		return took, peak
	}
	tenthTook, tenthPeak := start(1)
	took, peak := start(10)
	const work, peer = "First start on 10,000 pools, 20,000 workloads and 50,000 routes", "itself with a tenth"
	compare(work, took, peer, tenthTook, atMost(12))
	record(subject{work: work + ", peak RSS", peer: peer, unit: mebibytes, ratio: true, target: atMost(12)}, peak, tenthPeak)
}
