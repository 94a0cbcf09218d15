package usage

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
)

// maxParallelReads bounds the requests that one question has under way.
const maxParallelReads = 16

// Live answers from the API server. Each answer takes in every write that was
// acknowledged before the call, and any read that fails makes it an error.
type Live struct {
	server     *resource.Server
	namespaces *resource.Client[*corev1.Namespace]
	services   *resource.Client[*corev1.Service]
	pools      *resource.Client[*inferencev1.InferencePool]
	httpRoutes *resource.Client[*gatewayv1.HTTPRoute]
	grpcRoutes *resource.Client[*gatewayv1.GRPCRoute]
	grants     *resource.Client[*gatewayv1.ReferenceGrant]

	poolLists  *sharedList[refs.Pool]
	grantLists *sharedList[refs.Grant]
	routeLists map[refs.Kind]*sharedList[refs.Route]
}

// NewLive returns a Live that reads from server.
func NewLive(server *resource.Server) *Live {
	l := &Live{
		server:     server,
		namespaces: resource.For(server, resource.Namespaces),
		services:   resource.For(server, resource.Services),
		pools:      resource.For(server, resource.Pools),
		httpRoutes: resource.For(server, resource.HTTPRoutes),
		grpcRoutes: resource.For(server, resource.GRPCRoutes),
		grants:     resource.For(server, resource.Grants),
	}
	l.poolLists = newSharedList(l.pools, refs.PoolOf)
	l.grantLists = newSharedList(l.grants, refs.GrantOf)
	l.routeLists = map[refs.Kind]*sharedList[refs.Route]{
		refs.KindHTTPRoute: newSharedList(l.httpRoutes, refs.HTTPRouteOf),
		refs.KindGRPCRoute: newSharedList(l.grpcRoutes, refs.GRPCRouteOf),
	}
	return l
}

// Usage returns who uses a pool or a Service.
func (l *Live) Usage(ctx context.Context, target refs.Target) (policy.Usage, error) {
	snapshot := &Snapshot{}
	var err error
	if target.Kind == refs.KindPool {
		err = l.readUsers(ctx, snapshot, target.Ref)
	} else {
		err = l.readServiceUsers(ctx, snapshot, target)
	}
	if err != nil {
		return policy.Usage{}, err
	}
	return Of(snapshot, target), nil
}

// readServiceUsers reads pools on both sides of routes, because a route may be
// moving between two of them. Read only after, the pool that the route was seen
// on may be gone. Read only before, the pool or its grant may not be there yet.
func (l *Live) readServiceUsers(ctx context.Context, snapshot *Snapshot, service refs.Target) error {
	if err := l.poolLists.each(ctx, service.Namespace, snapshot.AddPool); err != nil {
		return err
	}
	if len(snapshot.PoolsOf(service.Ref)) == 0 {
		return nil // not a picker
	}
	if err := l.readUsers(ctx, snapshot, service.Ref); err != nil {
		return err
	}
	if Of(snapshot, service).InUse() || !snapshot.hasRouteToPoolIn(service.Namespace) {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.poolLists.each(ctx, service.Namespace, snapshot.AddPool) })
	group.Go(func() error { return l.grantLists.each(ctx, service.Namespace, snapshot.AddGrant) })
	return group.Wait()
}

// readUsers reads every route that may use the target.
func (l *Live) readUsers(ctx context.Context, snapshot *Snapshot, target refs.Ref) error {
	namespace := target.Namespace
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.readNamespace(ctx, snapshot, namespace) })
	group.Go(func() error { return l.readPoolCRD(ctx, snapshot) })
	group.Go(func() error { return l.readRoutes(ctx, snapshot, l.everyRouteKind(namespace)) })
	group.Go(func() error {
		if err := l.grantLists.each(ctx, namespace, snapshot.AddGrant); err != nil {
			return err
		}
		grants, paths := snapshot.Grants(namespace), []refs.Ref{target}
		for _, grant := range grants {
			for _, to := range grant.To {
				if target.Kind == refs.KindService && to.Kind == refs.KindPool {
					paths = append(paths, to) // any pool may turn out to have this picker
				}
			}
		}
		return l.readRoutes(ctx, snapshot, Grantees(grants, paths))
	})
	return group.Wait()
}

// EveryPool returns the usage of every pool in the cluster.
func (l *Live) EveryPool(ctx context.Context) ([]policy.Usage, error) {
	snapshot := &Snapshot{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.poolLists.each(ctx, metav1.NamespaceAll, snapshot.AddPool) })
	group.Go(func() error { return l.grantLists.each(ctx, metav1.NamespaceAll, snapshot.AddGrant) })
	group.Go(func() error { return l.readRoutes(ctx, snapshot, l.everyRouteKind(metav1.NamespaceAll)) })
	group.Go(func() error { return l.readPoolCRD(ctx, snapshot) })
	group.Go(func() error {
		namespaces, err := l.namespaces.List(ctx, metav1.NamespaceAll)
		for _, namespace := range namespaces {
			snapshot.AddNamespace(refs.ScopeOf(namespace))
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var usages []policy.Usage
	for _, pool := range snapshot.Pools() {
		usages = append(usages, Of(snapshot, pool.Target))
	}
	return usages, nil
}

// Target returns the pool or the Service that ref names, if it exists.
func (l *Live) Target(ctx context.Context, ref refs.Ref) (refs.Target, bool, error) {
	snapshot := &Snapshot{}
	err := l.readObject(ctx, snapshot, ref)
	target, found := Target(snapshot, ref)
	return target, found, err
}

// Namespace returns a namespace, or the zero Scope if it does not exist.
func (l *Live) Namespace(ctx context.Context, name string) (refs.Scope, error) {
	snapshot := &Snapshot{}
	err := l.readNamespace(ctx, snapshot, name)
	return snapshot.Namespace(name), err
}

// Grantees returns the kinds of route, with their namespaces, that may name any of the targets from outside.
func Grantees(grants []*refs.Grant, targets []refs.Ref) []refs.Ref {
	from := sets.New[refs.Ref]()
	for _, grant := range grants {
		for _, source := range grant.From {
			if source.Namespace != grant.Namespace && slices.ContainsFunc(targets, grant.Covers) {
				from.Insert(source)
			}
		}
	}
	return from.UnsortedList()
}

func (l *Live) everyRouteKind(namespace string) []refs.Ref {
	var sources []refs.Ref
	for kind := range l.routeLists {
		sources = append(sources, refs.Ref{Kind: kind, Namespace: namespace})
	}
	return sources
}

// readRoutes lists each kind and namespace once, so that a route is seen in one
// state, wherever it is moving.
func (l *Live) readRoutes(ctx context.Context, snapshot *Snapshot, sources []refs.Ref) error {
	return inParallel(ctx, sources, func(ctx context.Context, source refs.Ref) error {
		return l.routeLists[source.Kind].each(ctx, source.Namespace, snapshot.AddRoute)
	})
}

func (l *Live) readNamespace(ctx context.Context, snapshot *Snapshot, name string) error {
	return get(ctx, l.namespaces, types.NamespacedName{Name: name}, func(namespace *corev1.Namespace) {
		snapshot.AddNamespace(refs.ScopeOf(namespace))
	})
}

func (l *Live) readPoolCRD(ctx context.Context, snapshot *Snapshot) error {
	crd, err := l.server.CRDs.Get(ctx, resource.Pools.Name(), metav1.GetOptions{})
	if err == nil {
		snapshot.SetPoolCRD(refs.ScopeOf(crd))
	}
	return ignoreNotFound(err)
}

// readObject adds one object to the snapshot, if it exists.
func (l *Live) readObject(ctx context.Context, s *Snapshot, ref refs.Ref) error {
	switch ref.Kind {
	case refs.KindPool:
		return get(ctx, l.pools, ref.Key(), func(o *inferencev1.InferencePool) { s.AddPool(refs.PoolOf(o)) })
	case refs.KindService:
		return get(ctx, l.services, ref.Key(), func(o *corev1.Service) { s.AddService(refs.ServiceOf(o)) })
	case refs.KindHTTPRoute:
		return get(ctx, l.httpRoutes, ref.Key(), func(o *gatewayv1.HTTPRoute) { s.AddRoute(refs.HTTPRouteOf(o)) })
	case refs.KindGRPCRoute:
		return get(ctx, l.grpcRoutes, ref.Key(), func(o *gatewayv1.GRPCRoute) { s.AddRoute(refs.GRPCRouteOf(o)) })
	case refs.KindGrant:
		return get(ctx, l.grants, ref.Key(), func(o *gatewayv1.ReferenceGrant) { s.AddGrant(refs.GrantOf(o)) })
	default:
		panic("usage: no client for " + ref.String())
	}
}

func get[O resource.Object](ctx context.Context, client *resource.Client[O], key types.NamespacedName, found func(O)) error {
	object, err := client.Get(ctx, key)
	if err == nil {
		found(object)
	}
	return ignoreNotFound(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func inParallel(ctx context.Context, items []refs.Ref, read func(context.Context, refs.Ref) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelReads)
	for _, item := range items {
		group.Go(func() error { return read(ctx, item) })
	}
	return group.Wait()
}
