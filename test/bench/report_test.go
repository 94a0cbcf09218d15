// Package bench measures poolwarden against its peers on real control planes.
// Run it with make bench. Each benchmark makes its own runs, so that they can share a
// control plane, and adds rows to one table. Those named ByHand run only when asked for.
package bench

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"
)

var (
	runs    = flag.Int("runs", 3, "How many times to take each figure.")
	divisor = flag.Int("divide", 1, "Divide sizes and sample counts by this, to try a benchmark quickly. Its figures then mean nothing.")
)

// sized returns a size or a sample count as it is in this run.
func sized(n int) int { return max(1, n / *divisor) }

// table has the rows in the order in which they were first measured.
var table []*row

const header = "| Work | poolwarden | Against | Result | Range | Target | |\n|---|---|---|---|---|---|---|"

func TestMain(m *testing.M) {
	code := m.Run()
	if len(table) > 0 {
		fmt.Printf("\n%d cores, %s/%s, the median of %d runs\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, *runs)
		if *divisor > 1 {
			fmt.Printf("Every size is divided by %d.\n", *divisor)
		}
		fmt.Println("\n" + header)
		for _, row := range table {
			fmt.Println(row)
		}
	}
	os.Exit(code)
}

// record adds one run to the row of the same work and peer, and prints that row as it now stands.
func record(about subject, ours, theirs float64) {
	at := slices.IndexFunc(table, func(r *row) bool { return r.subject == about })
	if at < 0 {
		at, table = len(table), append(table, &row{subject: about})
	}
	r := table[at]
	r.ours, r.theirs = append(r.ours, ours), append(r.theirs, theirs)
	fmt.Printf("after run %d: %s\n", len(r.ours), r)
}

// compare records a time against a peer's. The target is for their ratio.
func compare(work string, ours time.Duration, peer string, theirs time.Duration, goal target) {
	record(subject{work: work, peer: peer, unit: seconds, ratio: true, target: goal}, ours.Seconds(), theirs.Seconds())
}

// limit records an amount that has no peer.
func limit(work string, ours float64, in unit, goal target) {
	record(subject{work: work, unit: in, target: goal}, ours, 0)
}
