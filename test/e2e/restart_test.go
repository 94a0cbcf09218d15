//go:build e2e

package e2e_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/test/e2e/harness"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestDeletesAreAnsweredAcrossOperatorRestarts(t *testing.T) {
	const minRestarts, minDeletes = 3, 5000
	s := harness.New(t, cluster)
	picker := fixture.Service(s.Namespace, "picker")
	used, unused := fixture.Pool(s.Namespace, "used", picker.Name), fixture.Pool(s.Namespace, "unused", picker.Name)
	s.Create(picker, used, unused)
	s.Route(s.Namespace, "chat", used)
	// With the finalizer, a webhook call that fails is an error, and does not admit the delete.
	s.AwaitFinalizer(picker, used, unused)

	// Each of these returns an error unless its delete gets the right answer.
	checks := []func(context.Context) error{
		func(ctx context.Context) error { return wantRefusal(s.Cluster.Client.Delete(ctx, used)) },
		func(ctx context.Context) error { return wantRefusal(s.Cluster.Client.Delete(ctx, picker)) },
		func(ctx context.Context) error { return s.Cluster.Client.Delete(ctx, unused, client.DryRunAll) },
	}
	// At most 160 deletes a second leave a small machine the time to start Pods.
	const workers, interval = 16, 100 * time.Millisecond
	var turn atomic.Int32
	deletes := s.Repeat("deletes", workers, interval, func(ctx context.Context) error {
		return checks[int(turn.Add(1))%len(checks)](ctx)
	})

	restarts := 0
	for ; restarts < minRestarts || deletes.Tally().Total < minDeletes; restarts++ {
		s.Restart(harness.Operator())
	}
	t.Logf("%d rolling restarts", restarts)
	deletes.ExpectNoLoss()
}

// wantRefusal turns any outcome of a delete but a refusal into an error.
func wantRefusal(outcome error) error {
	switch {
	case outcome == nil:
		return errors.New("the delete of an object in use was admitted")
	case isRefusal(outcome):
		return nil
	default:
		return outcome
	}
}
