package controllers

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/workqueue"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

func TestChangesGatherForLongerTheLongerTheirWorkTook(t *testing.T) {
	for work, delay := range map[time.Duration]time.Duration{
		0:                     statusDelay,
		time.Millisecond:      statusDelay,
		10 * time.Millisecond: 500 * time.Millisecond,
		time.Minute:           2 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			g, queue := NewWithT(t), workqueue.NewTypedRateLimitingQueue(backoff())
			defer queue.ShutDown()
			var cycle dutyCycle
			cycle.took(work)
			changedAt := time.Now()
			source := changes{delay: statusDelay, longerDelay: cycle.pause, subscribe: func(enqueue func(kinds.Ref)) { enqueue(pathWebhooksKey) }}
			g.Expect(source.Start(t.Context(), queue)).To(Succeed())
			queue.Get()
			g.Expect(time.Since(changedAt)).To(Equal(delay), "after work of %s", work)
		})
	}
}
