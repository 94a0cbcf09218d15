package bench

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

func percentile[T cmp.Ordered](samples []T, p int) T {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)*p/100]
}

func timed(work func()) time.Duration {
	started := time.Now()
	work()
	return time.Since(started)
}

// inTurn times each of some requests n times, after a warm-up. They take turns in
// a random order, so that drift in the machine and each one's aftermath fall on all alike.
func inTurn(n int, requests ...func()) [][]time.Duration {
	took := make([][]time.Duration, len(requests))
	for round := -n / 10; round < n; round++ {
		for _, i := range rand.Perm(len(requests)) {
			if elapsed := timed(requests[i]); round >= 0 {
				took[i] = append(took[i], elapsed)
			}
		}
	}
	return took
}

// medians returns the p50 of each of some requests, taken in turn.
func medians(n int, requests ...func()) (p50 []time.Duration) {
	for _, samples := range inTurn(n, requests...) {
		p50 = append(p50, percentile(samples, 50))
	}
	return p50
}
