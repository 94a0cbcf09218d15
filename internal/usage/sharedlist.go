package usage

import (
	"context"
	"sync"
	"time"

	"github.com/poolwarden/poolwarden/internal/resource"
)

// listTimeout bounds a list that no single caller's context may cancel.
const listTimeout = 20 * time.Second

// sharedList lets concurrent callers share one list of a namespace. A list is
// evidence only of what happened before it was sent, so unlike singleflight a
// caller never joins one that is under way: it waits for the next.
type sharedList[T any] struct {
	read func(ctx context.Context, namespace string) ([]*T, error)

	mu sync.Mutex
	// latest is each namespace's newest flight that has not finished.
	latest map[string]*flight[T]
}

type flight[T any] struct {
	sent  bool // guarded by sharedList.mu
	done  chan struct{}
	items []*T
	err   error
}

func newSharedList[O resource.Object, T any](client *resource.Client[O], summarize func(O) *T) *sharedList[T] {
	return &sharedList[T]{latest: map[string]*flight[T]{}, read: func(ctx context.Context, namespace string) ([]*T, error) {
		objects, err := client.List(ctx, namespace)
		items := make([]*T, len(objects))
		for i, object := range objects {
			items[i] = summarize(object)
		}
		return items, err
	}}
}

// each calls visit for every object of a list that was sent after each was called.
func (s *sharedList[T]) each(ctx context.Context, namespace string, visit func(*T)) error {
	s.mu.Lock()
	f := s.latest[namespace]
	if previous := f; f == nil || f.sent {
		f = &flight[T]{done: make(chan struct{})}
		s.latest[namespace] = f
		go s.fly(context.WithoutCancel(ctx), namespace, f, previous)
	}
	s.mu.Unlock()

	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-f.done:
	}
	for _, item := range f.items {
		visit(item)
	}
	return f.err
}

func (s *sharedList[T]) fly(ctx context.Context, namespace string, f, previous *flight[T]) {
	defer close(f.done)
	if previous != nil {
		<-previous.done
	}
	s.mu.Lock()
	f.sent = true
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	f.items, f.err = s.read(ctx, namespace)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[namespace] == f {
		delete(s.latest, namespace)
	}
}
