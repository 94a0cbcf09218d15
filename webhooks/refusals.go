package webhooks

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
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// noteInterval is the least time between two notes about one object and one user. Tools
// retry a refused delete quickly, and only the latest refusal in each interval is noted.
const noteInterval = 5 * time.Second

// A pool can be refused before the leader has made its PoolUsage.
var (
	errNoPoolUsage = errors.New("the pool has no PoolUsage yet")
	patience       = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 8}
)

// Refusals notes the refused delete of a pool or a Service in an Event and in DeletionBlocked. It does that off
// the request's path, from whichever replica answered, and as a best effort.
type Refusals struct {
	ctx    context.Context // the work outlives the request that causes it
	client client.Client
	events *events.Recorder

	mu sync.Mutex
	// pending has a key while a goroutine serves it, and a value while there is news.
	pending map[attempt]*refusal
}

// attempt is who wants to delete what.
type attempt struct {
	object   kinds.Ref
	username string
}

type refusal struct {
	target kinds.Object
	note   metav1.Condition
}

// NewRefusals returns a Refusals that works until ctx ends. The client must not read from a cache.
func NewRefusals(ctx context.Context, c client.Client, e *events.Recorder) *Refusals {
	return &Refusals{ctx: ctx, client: c, events: e, pending: map[attempt]*refusal{}}
}

// Note takes a refused delete. It does not block.
func (r *Refusals) Note(target kinds.Object, username string) {
	key := attempt{target.Ref, username}
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, served := r.pending[key]; !served {
		go r.serve(key)
	}
	r.pending[key] = &refusal{target, policy.Refused(username, time.Now())}
}

func (r *Refusals) serve(key attempt) {
	for next := r.take(key); next != nil; next = r.take(key) {
		r.events.Warning(next.target, events.DeletionRefused, next.note.Message)
		retriable := func(error) bool { return r.ctx.Err() == nil }
		if err := retry.OnError(patience, retriable, func() error { return r.publish(r.ctx, next) }); err != nil {
			log.FromContext(r.ctx).Error(err, "Could not note a refused delete in status", "object", key.object)
		}
		select {
		case <-time.After(noteInterval):
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *Refusals) take(key attempt) *refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := r.pending[key]
	if r.pending[key] = nil; next == nil {
		delete(r.pending, key)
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
