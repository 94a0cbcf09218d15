package picker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/datastore"
)

// follower keeps the snapshot of one pool, and watches nothing but that pool
// and its endpoints.
//
// A watch's selector is fixed, so an edit of the pool's selector takes a new
// source. The old one serves until the new one has synced, which leaves no
// moment without endpoints.
type follower struct {
	clients Clients
	options Options
	// setReady learns whether there is a snapshot to pick from, and watches to keep it current.
	setReady func(bool)

	serving atomic.Pointer[runningSource]
	pending *runningSource
	running sync.WaitGroup
}

type runningSource struct {
	*datastore.Source

	podLabels labels.Set
	cancel    context.CancelFunc
}

func (s *runningSource) stop() {
	if s != nil {
		s.cancel()
	}
}

func (s *runningSource) watches(podLabels labels.Set) bool {
	return s != nil && labels.Equals(s.podLabels, podLabels)
}

// snapshot returns nil if the pool does not exist or has not synced.
func (f *follower) snapshot() *datastore.Snapshot {
	if source := f.serving.Load(); source != nil {
		return source.Snapshot(f.options.Pool)
	}
	return nil
}

// run returns once ctx has ended and every watch has stopped.
func (f *follower) run(ctx context.Context) {
	defer f.running.Wait()
	logger := klog.FromContext(ctx)
	pools := make(chan *inferencev1.InferencePool)
	f.running.Go(func() { f.watchPool(ctx, pools) })
	logger.Info("Waiting for the pool")
	for recheck := time.Tick(time.Second); ; {
		_, stale := f.clients.watches.state()
		f.setReady(f.serving.Load() != nil && !stale)
		var synced <-chan struct{}
		if f.pending != nil {
			synced = f.pending.Synced()
		}
		select {
		case <-ctx.Done():
			return
		case <-recheck:
		case <-synced:
			logger.Info("Serving the pool", "source", f.options.EndpointSource, "endpoints", f.pending.Snapshot(f.options.Pool).Total)
			f.serve(f.pending)
			f.pending = nil
		case pool := <-pools:
			if pool != nil {
				f.setPool(ctx, pool)
				continue
			}
			logger.Info("The pool is gone; answering 503 until it is back")
			f.prepare(nil)
			f.serve(nil)
		}
	}
}

func (f *follower) serve(source *runningSource) { f.serving.Swap(source).stop() }

func (f *follower) prepare(source *runningSource) {
	f.pending.stop()
	f.pending = source
}

func (f *follower) setPool(ctx context.Context, pool *inferencev1.InferencePool) {
	podLabels := labels.Set{} // stays empty for slices, whose watch suits every selector
	if f.options.EndpointSource == FromPods {
		for key, value := range pool.Spec.Selector.MatchLabels {
			podLabels[string(key)] = string(value)
		}
	}
	if serving := f.serving.Load(); serving.watches(podLabels) {
		f.prepare(nil) // the selector may have been changed and changed back
		serving.SetPool(pool)
		return
	}
	if !f.pending.watches(podLabels) {
		f.prepare(f.startSource(ctx, podLabels))
	}
	f.pending.SetPool(pool)
}

func (f *follower) startSource(ctx context.Context, podLabels labels.Set) *runningSource {
	source, pool := &runningSource{podLabels: podLabels}, f.options.Pool
	if f.options.EndpointSource == FromSlices {
		source.Source = datastore.NewSliceSource(f.clients.kubernetes, datastore.SliceOptions{Namespace: pool.Namespace, Pool: pool.Name, Zone: f.options.Zone})
	} else {
		source.Source = datastore.NewPodSource(f.clients.kubernetes, datastore.PodOptions{Namespace: pool.Namespace, Labels: podLabels})
	}
	ctx, source.cancel = context.WithCancel(ctx)
	f.running.Go(func() { source.Run(ctx) })
	return source
}

// watchPool sends each version of the pool, and nil when it is gone. A deletion
// timestamp is only another version: routes still send requests to a held pool.
func (f *follower) watchPool(ctx context.Context, pools chan<- *inferencev1.InferencePool) {
	send := func(object any) {
		pool, _ := object.(*inferencev1.InferencePool)
		select {
		case pools <- pool:
		case <-ctx.Done():
		}
	}
	client := f.clients.inference.InferenceV1().InferencePools(f.options.Pool.Namespace)
	byName := fields.OneTermEqualSelector(metav1.ObjectNameField, f.options.Pool.Name).String()
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &inferencev1.InferencePool{},
		ListerWatcher: cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = byName
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = byName
				return client.Watch(ctx, options)
			},
		}, f.clients.inference),
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    send,
			UpdateFunc: func(_, pool any) { send(pool) },
			DeleteFunc: func(any) { send(nil) },
		},
	})
	informer.RunWithContext(ctx)
}
