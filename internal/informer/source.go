package informer

import (
	"context"
	"errors"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"github.com/poolwarden/poolwarden/internal/resource"
)

// source feeds an informer. While the kind's CRD is absent it lists nothing, and
// its watch lasts until the CRD appears.
type source[O resource.Object] struct {
	client        *resource.Client[O]
	labelSelector string
	health        *health
	// crdChanged is buffered, so a CRD that arrives between a list and its watch is not missed.
	crdChanged chan struct{}
	absent     atomic.Bool
}

func (s *source[O]) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options.LabelSelector = s.labelSelector
	list, err := s.client.RawList(ctx, "", options)
	absent := errors.Is(err, resource.ErrAbsent)
	if absent {
		klog.FromContext(ctx).Info("A CRD is not installed; it has no objects until it is", "crd", s.client.Name())
		list, err = s.client.NewList(), nil
	}
	if err == nil {
		s.absent.Store(absent)
	}
	s.health.observe(err)
	return list, err
}

func (s *source[O]) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	streamedList := options.SendInitialEvents != nil
	if !streamedList && s.absent.Load() {
		return s.watchForCRD(ctx), nil
	}
	options.LabelSelector = s.labelSelector
	// If a streamed list fails, the informer falls back to list.
	watcher, err := s.client.Watch(ctx, options)
	if err == nil && streamedList {
		s.absent.Store(false)
		s.health.observe(nil)
	}
	return watcher, err
}

// watchForCRD returns a watch that expires when the CRD changes, which makes the informer list again.
func (s *source[O]) watchForCRD(ctx context.Context) watch.Interface {
	events := make(chan watch.Event, 1)
	watcher := watch.NewProxyWatcher(events)
	go func() {
		select {
		case <-s.crdChanged:
			events <- watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("the CRD has changed").ErrStatus}
		case <-watcher.StopChan():
		case <-ctx.Done():
		}
	}()
	return watcher
}
