package controllers

import (
	"context"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// addFinalizerController adds a controller that hears at once of each change in usage, and serves namespaces in turn.
func addFinalizerController(mgr manager.Manager, name string, cache *evidence.Cache, r reconcile.TypedReconciler[kinds.Ref]) error {
	// Workers mostly wait for the API server, and those that wait together share one list.
	settings := options(mgr.GetLogger().WithValues("controller", name), 32)
	settings.NewQueue = newFairQueue
	return builder.TypedControllerManagedBy[kinds.Ref](mgr).Named(name).WithOptions(settings).
		WatchesRawSource(changes{Group: cache.ForUsage(), subscribe: cache.OnUsageChange}).
		Complete(retryingStale(r))
}

// usageForMetadata returns enough of a usage to say what the target should carry. Users matter only after a delete.
func usageForMetadata(g graph.Graph, target kinds.Object) graph.Usage {
	if target.Terminating() {
		return graph.Users(g, target)
	}
	return graph.WithoutUsers(g, target)
}

// decideUntilWritten calls decide, and after a conflict calls it again with the object as
// the API server has it. What changed may be a delete or a pin, so the whole decision is made again.
func decideUntilWritten(ctx context.Context, live *evidence.Live, target kinds.Object, decide func(kinds.Object) error) error {
	conflicted := false
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if conflicted {
			node, err := live.Get(ctx, target.Ref)
			if err != nil || node == nil {
				return err
			}
			target = *node.Meta()
		}
		conflicted = true
		return decide(target)
	})
}
