package faults

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// shrink drops ever smaller parts of a failing history for as long as what is
// left still fails. Rapid's own shrinker tries one draw at a time, which suits a
// property that takes microseconds. A history takes seconds.
func shrink(steps []step, fails func([]step) bool, hasTime func() bool) []step {
	try := func(drop func(i int) bool) {
		var rest []step
		for i, s := range steps {
			if !drop(i) {
				rest = append(rest, s)
			}
		}
		if len(rest) < len(steps) && hasTime() && fails(rest) {
			steps = rest
		}
	}
	for lane := range lanes {
		try(func(i int) bool { return steps[i].lane == lane })
	}
	for size := len(steps) / 2; size > 0; size /= 2 {
		for end := len(steps); end > 0; end -= size {
			try(func(i int) bool { return end-size <= i && i < end })
		}
	}
	return steps
}

func TestShrinkKeepsOnlyWhatFails(t *testing.T) {
	culprits := []step{{1, moveOn{-1}}, {3, moveOn{-2}}}
	steps := histories(settings{}, 500).Example(1).steps
	steps = slices.Insert(slices.Insert(steps, 400, culprits[1]), 77, culprits[0])
	fails := func(steps []step) bool {
		return !slices.ContainsFunc(culprits, func(culprit step) bool { return !slices.Contains(steps, culprit) })
	}
	if diff := cmp.Diff(culprits, shrink(steps, fails, func() bool { return true }), cmp.AllowUnexported(step{})); diff != "" {
		t.Errorf("shrunk history (-want +got):\n%s", diff)
	}
}
