package kube

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// OnChange calls handle after each change, and at least once for each object already there.
// For a new object before is nil, and for a deleted one after is. It must not block.
func (s *Store) OnChange(handle func(before, after kinds.Node)) {
	s.subscribers.mu.Lock()
	defer s.subscribers.mu.Unlock()
	// The store may be ahead of what has been announced. Those changes still follow, so handle ends at the newest state.
	for _, node := range s.List(metav1.NamespaceAll) {
		handle(nil, node)
	}
	s.subscribers.all = append(s.subscribers.all, subscriber{handle: handle, wantsFirstListing: true})
}

// OnLaterChange is OnChange for a caller that looks at everything once the store has synced.
// It leaves out the objects that are already there, and those of the first listing.
func (s *Store) OnLaterChange(handle func(before, after kinds.Node)) {
	s.subscribers.mu.Lock()
	defer s.subscribers.mu.Unlock()
	s.subscribers.all = append(s.subscribers.all, subscriber{handle: handle})
}

// subscribers is an informer's only event handler. The informer would give each
// handler its own buffer and goroutines, and the operator has about two hundred.
type subscribers struct {
	mu  sync.Mutex
	all []subscriber
}

type subscriber struct {
	handle            func(before, after kinds.Node)
	wantsFirstListing bool
}

func (s *subscribers) OnAdd(after any, inFirstListing bool) {
	s.announce(nil, nodeOf(after), inFirstListing)
}
func (s *subscribers) OnUpdate(before, after any) { s.announce(nodeOf(before), nodeOf(after), false) }
func (s *subscribers) OnDelete(before any)        { s.announce(nodeOf(before), nil, false) }

func (s *subscribers) announce(before, after kinds.Node, inFirstListing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.all {
		if each.wantsFirstListing || !inFirstListing {
			each.handle(before, after)
		}
	}
}
