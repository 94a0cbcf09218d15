package controllers

import (
	"k8s.io/client-go/util/workqueue"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// newFairQueue returns a work queue in which namespaces take turns, so that one tenant's backlog delays only that tenant.
func newFairQueue(name string, limiter workqueue.TypedRateLimiter[kinds.Ref]) workqueue.TypedRateLimitingInterface[kinds.Ref] {
	queue := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[kinds.Ref]{Name: name, Queue: &roundRobin{waiting: map[string][]kinds.Ref{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[kinds.Ref]{
		DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[kinds.Ref]{Name: name, Queue: queue}),
	})
}

// roundRobin is the order of a work queue, which does the locking and drops duplicates.
type roundRobin struct {
	// turns has each namespace with something waiting, once.
	turns   []string
	waiting map[string][]kinds.Ref
	length  int
}

func (q *roundRobin) Touch(kinds.Ref) {}

func (q *roundRobin) Len() int { return q.length }

func (q *roundRobin) Push(ref kinds.Ref) {
	if len(q.waiting[ref.Namespace]) == 0 {
		q.turns = append(q.turns, ref.Namespace)
	}
	q.waiting[ref.Namespace] = append(q.waiting[ref.Namespace], ref)
	q.length++
}

func (q *roundRobin) Pop() kinds.Ref {
	namespace := q.turns[0]
	line := q.waiting[namespace]
	if q.turns = q.turns[1:]; len(line) > 1 {
		q.turns, q.waiting[namespace] = append(q.turns, namespace), line[1:]
	} else {
		delete(q.waiting, namespace)
	}
	q.length--
	return line[0]
}
