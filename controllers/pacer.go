package controllers

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

const (
	// writeInterval is the least time between two writes of one object's status.
	writeInterval = time.Second
	// finalizerGrace is how long other writes wait for finalizers to be added or removed.
	finalizerGrace = 15 * time.Second
	// A write that is undone within contestWindow is contested. Each time it is
	// made again the wait doubles, up to maxContestedWait.
	contestWindow    = 10 * time.Second
	maxContestedWait = 15 * time.Minute
)

// pacer spaces the writes to each object. The zero value is ready to use.
type pacer struct {
	mu      sync.Mutex
	objects map[kinds.Ref]pace
}

type pace struct {
	wroteAt time.Time
	// content identifies what was written, and wait is how long to wait before writing that again.
	content   string
	wait      time.Duration
	contested bool
	// busySince is when a write first had to wait for other work.
	busySince time.Time
}

// store needs the lock to be held.
func (p *pacer) store(ref kinds.Ref, state pace) {
	if p.objects == nil {
		p.objects = map[kinds.Ref]pace{}
	}
	p.objects[ref] = state
}

// before returns how long to wait before any write. Protection goes first,
// unless it is stuck: status would compete with it, and conflict with its lock.
func (p *pacer) before(ref kinds.Ref, protectionBusy bool) time.Duration {
	return p.yield(ref, protectionBusy, finalizerGrace)
}

// yield returns how long to wait before any write, where other work goes first for as long as grace.
func (p *pacer) yield(ref kinds.Ref, busy bool, grace time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	state, now := p.objects[ref], time.Now()
	if !busy {
		state.busySince = time.Time{}
	} else if state.busySince.IsZero() {
		state.busySince = now
	}
	p.store(ref, state)
	return max(0, state.wroteAt.Add(writeInterval).Sub(now), state.busySince.Add(grace).Sub(now))
}

// beforeRepeating returns how long to wait before writing content. If that is
// what was written last, another writer has undone it, and may do so every
// time. The wait between two such writes doubles, up to limit.
func (p *pacer) beforeRepeating(ref kinds.Ref, content string, limit time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.objects[ref]
	elapsed := time.Since(state.wroteAt)
	state.contested = state.content == content && (state.contested || elapsed < contestWindow)
	p.store(ref, state)
	if !state.contested {
		return 0
	}
	return max(0, min(state.wait, limit)-elapsed)
}

// writeStatus calls write, or returns how long to wait if it is too soon to write content.
func (p *pacer) writeStatus(ctx context.Context, ref kinds.Ref, protectionBusy bool, content string, write func() error) (time.Duration, error) {
	if wait := max(p.before(ref, protectionBusy), p.beforeRepeating(ref, content, maxContestedWait)); wait > 0 {
		log.FromContext(ctx).V(1).Info("Waiting to write status", "reason", "it was written a moment ago, or a finalizer goes first", "wait", wait)
		return wait, nil
	}
	if err := write(); err != nil {
		return 0, err
	}
	p.wrote(ref, content)
	return 0, nil
}

// wrote records a write.
func (p *pacer) wrote(ref kinds.Ref, content string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.objects[ref]
	state := pace{wroteAt: time.Now(), content: content, wait: writeInterval, busySince: before.busySince}
	if before.contested {
		state.wait = min(2*before.wait, maxContestedWait)
	}
	p.store(ref, state)
}

func (p *pacer) forget(ref kinds.Ref) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.objects, ref)
}
