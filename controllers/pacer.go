package controllers

import (
	"sync"
	"time"

	"github.com/poolwarden/poolwarden/internal/refs"
)

const (
	// writeInterval is the least time between two writes of one object's status.
	writeInterval = time.Second
	// releaseGrace is how long status waits for an object that is about to go.
	releaseGrace = 15 * time.Second
	// A write that is undone within contestWindow is contested. Each time it is
	// made again the wait doubles, up to maxContestedWait.
	contestWindow    = 10 * time.Second
	maxContestedWait = 15 * time.Minute
)

// pacer spaces the status writes to each object.
type pacer struct {
	now func() time.Time

	mu      sync.Mutex
	objects map[refs.Ref]pace
}

type pace struct {
	wroteAt time.Time
	// content identifies what was written, and wait is how long to wait before writing that again.
	content   string
	wait      time.Duration
	contested bool
	// releasingSince is when the object was first seen about to go.
	releasingSince time.Time
}

func newPacer() *pacer { return &pacer{now: time.Now, objects: map[refs.Ref]pace{}} }

// before returns how long to wait before any write. A write to an object that
// is being released would only conflict with the release, unless that is stuck.
func (p *pacer) before(ref refs.Ref, releasing bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	state, now := p.objects[ref], p.now()
	if releasing == state.releasingSince.IsZero() {
		if state.releasingSince = (time.Time{}); releasing {
			state.releasingSince = now
		}
		p.objects[ref] = state
	}
	return max(0, state.wroteAt.Add(writeInterval).Sub(now), state.releasingSince.Add(releaseGrace).Sub(now))
}

// beforeRepeating returns how long to wait before writing content. If that is
// what was written last, another writer has undone it, and may do so every time.
func (p *pacer) beforeRepeating(ref refs.Ref, content string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.objects[ref]
	elapsed := p.now().Sub(state.wroteAt)
	state.contested = state.content == content && (state.contested || elapsed < contestWindow)
	p.objects[ref] = state
	if !state.contested {
		return 0
	}
	return max(0, state.wait-elapsed)
}

// wrote records a write.
func (p *pacer) wrote(ref refs.Ref, content string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.objects[ref]
	state := pace{wroteAt: p.now(), content: content, wait: writeInterval, releasingSince: before.releasingSince}
	if before.contested {
		state.wait = min(2*before.wait, maxContestedWait)
	}
	p.objects[ref] = state
}

func (p *pacer) forget(ref refs.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.objects, ref)
}
