//go:build e2e

package e2e_test

import (
	"context"
	"errors"
	"fmt"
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
	// With the finalizer, a call that fails is an error, and does not admit the delete.
	s.AwaitFinalizer(picker, used, unused)

	refused := func(object client.Object) func(context.Context) error {
		return func(ctx context.Context) error {
			switch err := s.Cluster.Client.Delete(ctx, object); {
			case err == nil:
				return errors.New("the delete was admitted")
			case isRefusal(err):
				return nil
			default:
				return fmt.Errorf("the delete failed: %w", err)
			}
		}
	}
	// The interval leaves a small machine the time to start Pods.
	const workers, interval = 8, 150 * time.Millisecond
	loads := []*harness.Load{
		s.Repeat("deletes of a pool in use", workers, interval, refused(used)),
		s.Repeat("deletes of a picker Service in use", workers, interval, refused(picker)),
		s.Repeat("dry-run deletes of an unused pool", workers, interval, func(ctx context.Context) error {
			return s.Cluster.Client.Delete(ctx, unused, client.DryRunAll)
		}),
	}

	restarts, deletes := 0, 0
	for restarts < minRestarts || deletes < minDeletes {
		s.Restart(harness.Operator())
		restarts, deletes = restarts+1, 0
		for _, load := range loads {
			deletes += load.Tally().Total
		}
	}
	t.Logf("%d deletes across %d rolling restarts", deletes, restarts)
	for _, load := range loads {
		load.ExpectNoLoss()
	}
}
