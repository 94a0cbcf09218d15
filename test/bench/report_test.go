// Package bench measures poolwarden against its peers on real control planes.
// Run it with make bench. Each benchmark runs once, and adds rows to one table.
package bench

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"
)

var rows []string

func TestMain(m *testing.M) {
	code := m.Run()
	if len(rows) > 0 {
		fmt.Printf("\n%d cores, %s/%s\n\n| Work | poolwarden | Against | Result | Target | |\n|---|---|---|---|---|---|\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
		for _, row := range rows {
			fmt.Println(row)
		}
	}
	os.Exit(code)
}

func report(work, ours, against, result, target string, met bool) {
	verdict := "missed"
	if met {
		verdict = "met"
	}
	rows = append(rows, fmt.Sprintf("| %s | %s | %s | %s | %s | %s |", work, ours, against, result, target, verdict))
}

// compare reports a time against a peer's. The target is the most that their ratio may be.
func compare(work string, ours time.Duration, peer string, theirs time.Duration, target float64) {
	ratio := float64(ours) / float64(theirs)
	report(work, short(ours), peer+": "+short(theirs), fmt.Sprintf("%.2fx", ratio), fmt.Sprintf("at most %gx", target), ratio <= target)
}

// limit reports an amount against the most that it may be.
func limit(work string, ours float64, unit, against string, target float64) {
	amount := fmt.Sprintf("%.4g %s", ours, unit)
	report(work, amount, against, "", fmt.Sprintf("at most %g %s", target, unit), ours <= target)
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}

func percentile(samples []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)*p/100]
}

func timed(work func()) time.Duration {
	started := time.Now()
	work()
	return time.Since(started)
}
