package datastore

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Subscribe calls changed with a pool's key each time its snapshot appears,
// differs or disappears, until cancel is called. A call already under way may
// still arrive after that.
//
// Calls come from the goroutine that made the change, so they can overlap and
// must not block. They may use the Source.
func (s *Source) Subscribe(changed func(pool types.NamespacedName)) (cancel func()) {
	subscriber := &subscriber{changed: changed}
	s.subscribers.add(subscriber)
	return func() { s.subscribers.remove(subscriber) }
}

// Wait returns the pool's snapshot as soon as it satisfies done, or the
// context's error. done gets nil while there is no snapshot, and may not see a
// snapshot that is replaced quickly.
func (s *Source) Wait(ctx context.Context, pool types.NamespacedName, done func(*Snapshot) bool) (*Snapshot, error) {
	wake := make(chan struct{}, 1)
	cancel := s.Subscribe(func(changed types.NamespacedName) {
		if changed == pool {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	})
	defer cancel()
	for {
		if snapshot := s.Snapshot(pool); done(snapshot) {
			return snapshot, nil
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

type subscriber struct{ changed func(types.NamespacedName) }

// subscribers is a list that is copied on write, so that no lock is held during a call.
type subscribers struct {
	mu   sync.Mutex
	list []*subscriber
}

func (s *subscribers) add(added *subscriber) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = append(slices.Clip(s.list), added)
}

func (s *subscribers) remove(removed *subscriber) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = slices.DeleteFunc(slices.Clone(s.list), func(other *subscriber) bool { return other == removed })
}

func (s *subscribers) notify(pools []types.NamespacedName) {
	s.mu.Lock()
	list := s.list
	s.mu.Unlock()
	for _, pool := range pools {
		for _, subscriber := range list {
			subscriber.changed(pool)
		}
	}
}
