package controllers

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestWorkRestsForLongerTheLongerItTook(t *testing.T) {
	for took, rest := range map[time.Duration]time.Duration{
		time.Millisecond:      50 * time.Millisecond,
		10 * time.Millisecond: 500 * time.Millisecond,
		time.Minute:           2 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			g := NewWithT(t)
			var cycle dutyCycle
			runs := 0
			work := func() {
				runs++
				time.Sleep(took)
			}
			g.Expect(cycle.run(work)).To(BeZero())
			g.Expect(cycle.run(work)).To(Equal(rest))
			time.Sleep(rest / 2)
			g.Expect(cycle.run(work)).To(Equal(rest/2), "the rest counts from the work, and not from the call")
			g.Expect(runs).To(Equal(1))
			time.Sleep(rest / 2)
			g.Expect(cycle.run(work)).To(BeZero())
			g.Expect(runs).To(Equal(2))
		})
	}
}
