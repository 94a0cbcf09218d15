package controllers

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// In a synctest bubble, time.Sleep only moves a fake clock.
func TestPacer(t *testing.T) {
	pool := kinds.PoolKind.Ref("models", "llama")
	for name, run := range map[string]func(g *WithT, p *pacer){
		"one write a second for each object": func(g *WithT, p *pacer) {
			g.Expect(p.before(pool, false)).To(BeZero())
			p.wrote(pool, "a")
			time.Sleep(300 * time.Millisecond)
			g.Expect(p.before(pool, false)).To(Equal(700 * time.Millisecond))
			g.Expect(p.before(kinds.PoolKind.Ref("models", "other"), false)).To(BeZero())
		},
		"protection goes first, unless it is stuck": func(g *WithT, p *pacer) {
			g.Expect(p.before(pool, true)).To(Equal(finalizerGrace))
			g.Expect(p.before(pool, false)).To(BeZero())
			time.Sleep(p.before(pool, true))
			g.Expect(p.before(pool, true)).To(BeZero())
		},
		"a contested write backs off, and news does not": func(g *WithT, p *pacer) {
			var waits []time.Duration
			for range 12 {
				p.wrote(pool, "a")
				waits = append(waits, p.beforeRepeating(pool, "a", maxContestedWait))
				time.Sleep(waits[len(waits)-1])
				g.Expect(p.beforeRepeating(pool, "a", maxContestedWait)).To(BeZero())
			}
			g.Expect(waits[:3]).To(Equal([]time.Duration{time.Second, 2 * time.Second, 4 * time.Second}))
			g.Expect(waits[11]).To(Equal(maxContestedWait))
			p.wrote(pool, "a")
			g.Expect(p.beforeRepeating(pool, "b", maxContestedWait)).To(BeZero())
		},
		"a write that lasted ends the contest": func(g *WithT, p *pacer) {
			for range 8 {
				p.wrote(pool, "a")
				time.Sleep(p.beforeRepeating(pool, "a", maxContestedWait))
			}
			p.wrote(pool, "a")
			time.Sleep(contestWindow)
			g.Expect(p.beforeRepeating(pool, "a", maxContestedWait)).To(BeZero())
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { run(NewWithT(t), new(pacer)) })
		})
	}
}
