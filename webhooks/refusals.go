package webhooks

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

// noteInterval is the least time between two notes about one object. Tools retry a
// refused delete quickly, and only the latest refusal in each interval is noted.
const noteInterval = 5 * time.Second

// A pool can be refused before the leader has made its PoolUsage.
var (
	errNoPoolUsage = errors.New("the pool has no PoolUsage yet")
	patience       = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 8}
)

// Refusals counts each refusal, and notes it in an Event and in DeletionBlocked. It does that off
// the request's path, from whichever replica answered, and as a best effort.
type Refusals struct {
	ctx     context.Context // the work outlives the request that causes it
	client  client.Client
	events  *events.Recorder
	metrics *metrics.Metrics

	mu sync.Mutex
	// pending has a key while a goroutine serves that object, and a value while there is news.
	pending map[kinds.Ref]*refusal
}

type refusal struct {
	target kinds.Object
	note   metav1.Condition
}

// NewRefusals returns a Refusals that works until ctx ends. The client must not read from a cache.
func NewRefusals(ctx context.Context, c client.Client, e *events.Recorder, m *metrics.Metrics) *Refusals {
	return &Refusals{ctx: ctx, client: c, events: e, metrics: m, pending: map[kinds.Ref]*refusal{}}
}

// Record takes a refused delete of a pool or a Service. It does not block.
func (r *Refusals) Record(target kinds.Object, username string) {
	r.metrics.Refused(target.Ref)
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, served := r.pending[target.Ref]; !served {
		go r.serve(target.Ref)
	}
	r.pending[target.Ref] = &refusal{target, policy.Refused(username, time.Now())}
}

// RecordChange takes the verdict of a guard. These objects have no condition of ours, so it leaves only an Event.
func (r *Refusals) RecordChange(change policy.Change, verdict policy.Verdict) {
	switch asker := text.OneLine(change.Username); {
	case verdict.Outcome == policy.Refuse:
		r.metrics.Refused(change.Object.Ref)
		r.events.Warning(change.Object, events.DeletionRefused, fmt.Sprintf("It was not %s for %s, because it is on a serving path.", change.Action, asker))
	case verdict.Excused:
		r.events.Warning(change.Object, events.PathCut, fmt.Sprintf("It was %s by %s. %s", change.Action, asker, strings.Join(verdict.Warnings, " ")))
	}
}

func (r *Refusals) serve(ref kinds.Ref) {
	for next := r.take(ref); next != nil; next = r.take(ref) {
		r.events.Warning(next.target, events.DeletionRefused, next.note.Message)
		retriable := func(error) bool { return r.ctx.Err() == nil }
		if err := retry.OnError(patience, retriable, func() error { return r.publish(r.ctx, next) }); err != nil {
			log.FromContext(r.ctx).Error(err, "Could not note a refused delete in status", "object", ref)
		}
		select {
		case <-time.After(noteInterval):
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Refusals) take(ref kinds.Ref) *refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.pending[ref]
	if r.pending[ref] = nil; next == nil {
		delete(r.pending, ref)
	}
	return next
}

func (r *Refusals) publish(ctx context.Context, next *refusal) error {
	target := next.target
	if target.Kind == kinds.ServiceKind {
		var object corev1.Service
		if err := r.client.Get(ctx, target.Key(), &object); err != nil || object.UID != target.UID || held(object.Status.Conditions) {
			return client.IgnoreNotFound(err)
		}
		service := kinds.ServiceOf(&object)
		return kube.WriteServiceConditions(ctx, r.client, service, v1alpha1.MergeConditions(service.Conditions, next.note))
	}
	var poolUsage v1alpha1.PoolUsage
	if err := r.client.Get(ctx, target.Key(), &poolUsage); err != nil {
		return err
	} else if poolUsage.Status.PoolUID != target.UID {
		return errNoPoolUsage
	} else if held(poolUsage.Status.Conditions) {
		return nil
	}
	poolUsage.Status.SetConditions(next.note)
	return r.client.Status().Update(ctx, &poolUsage)
}

// held reports whether another delete was admitted, perhaps since the refusal. That says more than the note.
func held(conditions []metav1.Condition) bool {
	blocked := meta.FindStatusCondition(conditions, v1alpha1.ConditionDeletionBlocked)
	return blocked != nil && blocked.Reason == v1alpha1.ReasonHeld
}
