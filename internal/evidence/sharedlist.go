package evidence

import (
	"context"
	"sync"
	"time"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// listTimeout bounds a list that no single caller's context may cancel.
const listTimeout = 20 * time.Second

// sharedList lets concurrent callers share one list of a source. A list is
// evidence only of what happened before it was sent, so unlike singleflight a
// caller never joins one that is under way: it waits for the next.
type sharedList struct {
	read func(ctx context.Context, source graph.Source) ([]kinds.Node, error)

	mu sync.Mutex
	// latest is each source's newest flight that has not finished.
	latest map[graph.Source]*flight
}

type flight struct {
	sent  bool // guarded by sharedList.mu
	done  chan struct{}
	items []kinds.Node
	err   error
}

// list returns a list that was sent after the call. Callers share the slice, and must not change it.
func (s *sharedList) list(ctx context.Context, source graph.Source) ([]kinds.Node, error) {
	s.mu.Lock()
	f := s.latest[source]
	if previous := f; f == nil || f.sent {
		f = &flight{done: make(chan struct{})}
		s.latest[source] = f
		go s.fly(context.WithoutCancel(ctx), source, f, previous)
	}
	s.mu.Unlock()

	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-f.done:
		return f.items, f.err
	}
}

func (s *sharedList) fly(ctx context.Context, source graph.Source, f, previous *flight) {
	defer close(f.done)
	if previous != nil {
		<-previous.done
	}
	s.mu.Lock()
	f.sent = true
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	f.items, f.err = s.read(ctx, source)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[source] == f {
		delete(s.latest, source)
	}
}
