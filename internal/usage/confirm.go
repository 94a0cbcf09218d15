package usage

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// Confirm reads again the few objects that a usage rests on, and returns what is
// left of it. That can show that the target is in use, never that it is not.
func (l *Live) Confirm(ctx context.Context, u policy.Usage) (policy.Usage, error) {
	var objects []refs.Ref
	for _, pool := range slices.Concat(u.Pinned, u.Exported) {
		objects = append(objects, pool.Ref)
	}
	for _, route := range u.Routes {
		objects = append(objects, route.Ref, route.Via)
		if route.Grant != nil {
			objects = append(objects, route.Grant.Ref)
		}
		if route.Via.Kind == refs.KindService {
			objects = append(objects, u.Pools[0].Ref) // which makes the Service a picker
		}
	}
	objects = slices.DeleteFunc(objects, func(ref refs.Ref) bool { return ref == u.Target.Ref })

	snapshot := &Snapshot{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.readNamespace(ctx, snapshot, u.Target.Namespace) })
	for _, ref := range objects {
		group.Go(func() error { return l.readObject(ctx, snapshot, ref) })
	}
	if err := group.Wait(); err != nil {
		return policy.Usage{}, err
	}
	// Deleting the CRD shows first in its pools, which saves reading it every time.
	if slices.ContainsFunc(snapshot.Pools(), (*refs.Pool).Terminating) {
		if err := l.readPoolCRD(ctx, snapshot); err != nil {
			return policy.Usage{}, err
		}
	}
	return Of(snapshot, u.Target), nil
}

// ConfirmRoute judges again the references that the suspected findings are
// about. It stops when it has confirmed as many as one answer reports, and says
// how many it did not get to. After an error it returns what it has so far.
func (l *Live) ConfirmRoute(ctx context.Context, route *refs.Route, suspected []policy.Finding) (confirmed []policy.Finding, unchecked int, err error) {
	for len(suspected) > 0 && len(confirmed) < policy.MaxFindings && err == nil {
		batch := suspected[:min(len(suspected), maxParallelReads)]
		var found []policy.Finding
		found, err = l.confirmBatch(ctx, route, batch)
		confirmed, suspected = append(confirmed, found...), suspected[len(batch):]
	}
	policy.WorstFirst(confirmed)
	return confirmed, len(suspected), err
}

func (l *Live) confirmBatch(ctx context.Context, route *refs.Route, findings []policy.Finding) ([]policy.Finding, error) {
	suspect := *route
	suspect.NearMisses, suspect.Backends = nil, nil
	var confirmed []policy.Finding
	var targets []refs.Ref
	for _, finding := range findings {
		if finding.Reason == policy.ReasonNearMiss {
			confirmed = append(confirmed, finding) // plain from the route alone
		} else {
			suspect.Backends, targets = append(suspect.Backends, refs.Backend{Ref: finding.To}), append(targets, finding.To)
		}
	}

	snapshot := &Snapshot{}
	err := inParallel(ctx, targets, func(ctx context.Context, target refs.Ref) error {
		if target.Namespace != route.Namespace {
			if err := l.grantLists.each(ctx, target.Namespace, snapshot.AddGrant); err != nil {
				return err
			}
		}
		return l.readObject(ctx, snapshot, target)
	})
	if err == nil {
		err = l.readPickers(ctx, snapshot, snapshot.Pools()...)
	}
	if err != nil {
		return confirmed, err
	}
	return append(confirmed, RouteFindings(snapshot, &suspect)...), nil
}

// PoolFindings is the function of that name, answered from the API server.
func (l *Live) PoolFindings(ctx context.Context, pool, old *refs.Pool) ([]policy.Finding, error) {
	snapshot := &Snapshot{}
	if err := l.readPickers(ctx, snapshot, pool); err != nil {
		return nil, err
	}
	return PoolFindings(snapshot, pool, old), nil
}

func (l *Live) readPickers(ctx context.Context, snapshot *Snapshot, pools ...*refs.Pool) error {
	var pickers []refs.Ref
	for _, pool := range pools {
		if picker, ok := pool.PickerService(); ok {
			pickers = append(pickers, picker)
		}
	}
	return inParallel(ctx, pickers, func(ctx context.Context, picker refs.Ref) error { return l.readObject(ctx, snapshot, picker) })
}
