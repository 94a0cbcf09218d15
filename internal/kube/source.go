package kube

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// rightsRetry is how often a skipped kind is tried again. No event tells the operator that its role has changed.
const rightsRetry = 15 * time.Second

// Access is how well a Store can read its kind.
type Access struct {
	// Absent is set while the kind's CRD is not installed.
	Absent bool
	// Err is a failure to list that will last until someone mends it.
	Err error
	// Skipped is set if the kind is optional, and Err has stood from the start. The store then counts as synced, and empty.
	Skipped bool
}

// source feeds an informer. While the kind is absent or skipped it lists
// nothing, and its watch lasts until there is reason to list again.
type source struct {
	client   *kindClient
	selector string
	crds     *Store
	// crdChanged is buffered, so a CRD that arrives between a list and its watch is not missed.
	crdChanged chan struct{}

	mu       sync.Mutex
	access   Access
	everRead bool
	handlers []func()
}

func newSource(client *kindClient, selector string, crds *Store) *source {
	s := &source{client: client, selector: selector, crds: crds, crdChanged: make(chan struct{}, 1)}
	if crd := client.kind.CRD(); !client.kind.BuiltIn {
		crds.OnChange(func(_, after kinds.Node) {
			if after != nil && after.Meta().Ref == crd {
				select {
				case s.crdChanged <- struct{}{}:
				default:
				}
			}
		})
	}
	return s
}

// Access returns how well the kind can be read. A passing fault does not show here: the store is then only late.
func (s *source) Access() Access {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.access
}

// Installed reports whether the kind is built in, or its CRD is in the cache.
func (s *source) Installed() bool {
	return s.client.kind.BuiltIn || s.crds.Get(s.client.kind.CRD().Key()) != nil
}

// OnAccessChange calls handle when the kind stops or starts being readable.
func (s *source) OnAccessChange(handle func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers = append(s.handlers, handle)
}

// observe records the result of a read.
func (s *source) observe(ctx context.Context, err error) Access {
	s.mu.Lock()
	before, handlers := s.access, s.handlers
	switch {
	case err == nil:
		s.access, s.everRead = Access{}, true
	case errors.Is(err, errAbsent):
		s.access = Access{Absent: true}
	case IsLasting(err):
		// A referrer in an unknown version may hold users, so only a missing right excuses it.
		kind := s.client.kind
		s.access = Access{Err: err, Skipped: kind.Optional && !s.everRead && (apierrors.IsForbidden(err) || kind.Referrer == nil)}
	}
	now := s.access
	s.mu.Unlock()

	if resource := s.client.kind.CRD().Name; now.Absent && !before.Absent {
		klog.FromContext(ctx).Info("A CRD is not installed; it has no objects until it is", "crd", resource)
	} else if now.Skipped && !before.Skipped {
		klog.FromContext(ctx).Error(err, "A kind is skipped until the operator can get, list and watch it", "resource", resource)
	}
	if (before.Err == nil) != (now.Err == nil) {
		for _, handle := range handlers {
			handle()
		}
	}
	return now
}

// ruledOut spares an optional kind any request while the cache of CRDs does not have it.
func (s *source) ruledOut(ctx context.Context) error {
	if kind := s.client.kind; kind.Optional && !kind.BuiltIn {
		select {
		case <-s.crds.Synced():
		case <-ctx.Done():
			return ctx.Err()
		}
		if !s.Installed() {
			return errAbsent
		}
	}
	return nil
}

func (s *source) list(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
	options.LabelSelector = s.selector
	if err = s.ruledOut(ctx); err == nil {
		list, err = s.client.list(ctx, metav1.NamespaceAll, options)
	}
	if access := s.observe(ctx, err); errors.Is(err, errAbsent) || (access.Skipped && IsLasting(err)) {
		return s.client.kind.NewList(), nil
	}
	return list, err
}

func (s *source) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	streamedList := options.SendInitialEvents != nil
	if access := s.Access(); !streamedList && (access.Absent || access.Skipped) {
		return s.idle(ctx, access), nil
	}
	// If a streamed list fails, the informer falls back to list.
	if err := s.ruledOut(ctx); err != nil && streamedList {
		return nil, err
	}
	options.LabelSelector = s.selector
	watcher, err := s.client.watch(ctx, options)
	if err == nil && streamedList {
		s.observe(ctx, nil)
	}
	return watcher, err
}

// idle returns a watch with no events, which expires to make the informer list again.
func (s *source) idle(ctx context.Context, access Access) watch.Interface {
	events := make(chan watch.Event, 1)
	watcher := watch.NewProxyWatcher(events)
	var retry <-chan time.Time
	if access.Skipped {
		retry = time.After(rightsRetry)
	}
	go func() {
		select {
		case <-watcher.StopChan():
			return
		case <-ctx.Done():
			return
		case <-s.crdChanged:
		case <-retry:
		}
		events <- watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("the kind may be readable now").ErrStatus}
	}()
	return watcher
}
