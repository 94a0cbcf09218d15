// Package refusals publishes refused deletes, off the request's path and from
// whichever replica answered. It is best effort.
package refusals

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/status"
	"github.com/poolwarden/poolwarden/internal/write"
)

// interval is the least time between two notes about one object. Tools retry a
// refused delete quickly, and only the latest refusal in each interval is noted.
const interval = 5 * time.Second

// A pool can be refused before the leader has made its PoolUsage.
var (
	errNoPoolUsage = errors.New("the pool has no PoolUsage yet")
	patience       = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 8}
)

// Recorder counts each refusal, and notes it in an Event and in DeletionBlocked.
type Recorder struct {
	ctx     context.Context // the work outlives the request that causes it
	client  client.Client
	events  *events.Recorder
	metrics *metrics.Metrics

	mu sync.Mutex
	// pending has a key while a goroutine serves that object, and a value while there is news.
	pending map[refs.Ref]*refusal
}

type refusal struct {
	target refs.Target
	note   metav1.Condition
}

// NewRecorder returns a Recorder that works until ctx ends. The client must not read from a cache.
func NewRecorder(ctx context.Context, c client.Client, e *events.Recorder, m *metrics.Metrics) *Recorder {
	return &Recorder{ctx: ctx, client: c, events: e, metrics: m, pending: map[refs.Ref]*refusal{}}
}

// Record takes a refused delete of a pool or a Service. It does not block.
func (r *Recorder) Record(target refs.Target, username string) {
	r.metrics.Refused(target.Ref)
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, served := r.pending[target.Ref]; !served {
		go r.serve(target.Ref)
	}
	r.pending[target.Ref] = &refusal{target, policy.Refused(username, time.Now())}
}

func (r *Recorder) serve(ref refs.Ref) {
	for next := r.take(ref); next != nil; next = r.take(ref) {
		r.events.Warning(next.target.Object, events.DeletionRefused, next.note.Message)
		retriable := func(error) bool { return r.ctx.Err() == nil }
		if err := retry.OnError(patience, retriable, func() error { return r.publish(r.ctx, next) }); err != nil {
			log.FromContext(r.ctx).Error(err, "Could not note a refused delete in status", "object", ref)
		}
		select {
		case <-time.After(interval):
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Recorder) take(ref refs.Ref) *refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.pending[ref]
	if r.pending[ref] = nil; next == nil {
		delete(r.pending, ref)
	}
	return next
}

func (r *Recorder) publish(ctx context.Context, next *refusal) error {
	target := next.target
	if target.Kind == refs.KindService {
		var object corev1.Service
		if err := r.client.Get(ctx, target.Key(), &object); err != nil || object.UID != target.UID || held(object.Status.Conditions) {
			return client.IgnoreNotFound(err)
		}
		service := refs.ServiceOf(&object)
		return write.ServiceConditions(ctx, r.client, service, status.Merge(service.Conditions, next.note))
	}
	var poolUsage v1alpha1.PoolUsage
	if err := r.client.Get(ctx, target.Key(), &poolUsage); err != nil {
		return err
	} else if poolUsage.Status.PoolUID != target.UID {
		return errNoPoolUsage
	} else if held(poolUsage.Status.Conditions) {
		return nil
	}
	poolUsage.Status.Conditions = status.Merge(poolUsage.Status.Conditions, next.note)
	return r.client.Status().Update(ctx, &poolUsage)
}

// held reports whether another delete was admitted, perhaps since the refusal. That says more than the note.
func held(conditions []metav1.Condition) bool {
	blocked := meta.FindStatusCondition(conditions, v1alpha1.ConditionDeletionBlocked)
	return blocked != nil && blocked.Reason == v1alpha1.ReasonHeld
}
