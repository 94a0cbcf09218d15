package bench

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// unit is what follows a figure.
type unit string

const (
	seconds   unit = " s"
	mebibytes unit = " MiB"
	times     unit = "x"
)

func (u unit) format(value float64) string {
	switch {
	case u == seconds && value < 1:
		return fmt.Sprintf("%.2f ms", value*1000)
	case u == mebibytes:
		return fmt.Sprintf("%.1f%s", value, u)
	case u == seconds || u == times:
		return fmt.Sprintf("%.2f%s", value, u)
	default:
		return fmt.Sprintf("%.0f%s", value, u)
	}
}

// target is a bound on a row's result.
type target struct {
	// side is empty if the figure is only reported.
	side  string
	bound float64
}

const upper, lower = "at most", "at least"

var noTarget target

func atMost(bound float64) target  { return target{upper, bound} }
func atLeast(bound float64) target { return target{lower, bound} }

// judge returns the target in words, and whether a result meets it.
func (t target) judge(result float64, in unit) (words, verdict string) {
	if t == noTarget {
		return "", ""
	}
	verdict = "met"
	if math.IsNaN(result) || (t.side == upper && result > t.bound) || (t.side == lower && result < t.bound) {
		verdict = "missed"
	}
	return fmt.Sprintf("%s %g%s", t.side, t.bound, in), verdict
}

// subject says what a row is about.
type subject struct {
	work, peer string
	unit       unit
	// ratio is set if the result is our figure divided by the peer's, and not our figure itself.
	ratio  bool
	target target
}

// row has the figures of each run.
type row struct {
	subject

	ours, theirs []float64
}

// String returns a line of the table. A ratio is taken within each run, where both sides met the same machine.
func (r *row) String() string {
	results, in, result := slices.Clone(r.ours), r.unit, ""
	if r.ratio {
		for i := range results {
			results[i] /= r.theirs[i]
		}
		in, result = times, times.format(percentile(results, 50))
	}
	against, spread := "", "one run"
	if r.peer != "" {
		against = r.peer + ": " + r.unit.format(percentile(r.theirs, 50))
	}
	if len(results) > 1 {
		spread = in.format(slices.Min(results)) + " to " + in.format(slices.Max(results))
	}
	goal, verdict := r.target.judge(percentile(results, 50), in)
	return "| " + strings.Join([]string{r.work, r.unit.format(percentile(r.ours, 50)), against, result, spread, goal, verdict}, " | ") + " |"
}

func TestARowIsJudgedByTheMedianOfItsRuns(t *testing.T) {
	g := NewWithT(t)
	r := row{subject{"Start", "the floor", seconds, true, atMost(1.5)}, []float64{8, 3, 2}, []float64{4, 2, 2}}
	g.Expect(r.String()).To(Equal("| Start | 3.00 s | the floor: 2.00 s | 1.50x | 1.00x to 2.00x | at most 1.5x | met |"))
	r = row{subject{"Room", "", mebibytes, false, atLeast(8)}, []float64{7}, []float64{0}}
	g.Expect(r.String()).To(Equal("| Room | 7.0 MiB |  |  | one run | at least 8 MiB | missed |"))
}
