package plugin

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
	"github.com/poolwarden/poolwarden/internal/usage"
)

const maxParallelReads = 16

// Kinds that take no part in a reference.
const (
	kindNamespace refs.Kind = "Namespace"
	kindPoolUsage refs.Kind = "PoolUsage"
)

var (
	routeKinds = []refs.Kind{refs.KindHTTPRoute, refs.KindGRPCRoute}
	everyKind  = append([]refs.Kind{kindNamespace, kindPoolUsage, refs.KindPool, refs.KindService, refs.KindGrant}, routeKinds...)
)

// source is the objects of one kind in one namespace, or in all.
type source struct {
	kind      refs.Kind
	namespace string
}

func sourcesIn(namespace string, kinds ...refs.Kind) []source {
	sources := make([]source, len(kinds))
	for i, kind := range kinds {
		sources[i] = source{kind, namespace}
	}
	return sources
}

// picture is as much of a cluster as has been loaded, and what could not be.
type picture struct {
	usage.Snapshot

	cluster  *Cluster
	operator operator

	mu sync.Mutex
	// tried has every source that was asked for, with the error if it is unreadable.
	tried   map[source]error
	routes  map[refs.Ref]*refs.Route
	records map[types.NamespacedName]v1alpha1.PoolUsageStatus
	// guarded are the Services with poolwarden's finalizer, which one keeps after its pool is gone if the operator is down.
	guarded sets.Set[refs.Ref]
	// dependents are the objects that have just one owner, by its UID.
	dependents map[types.UID][]refs.Ref
}

func newPicture(cluster *Cluster) *picture {
	return &picture{
		cluster:    cluster,
		tried:      map[source]error{},
		routes:     map[refs.Ref]*refs.Route{},
		records:    map[types.NamespacedName]v1alpha1.PoolUsageStatus{},
		guarded:    sets.New[refs.Ref](),
		dependents: map[types.UID][]refs.Ref{},
	}
}

// loadUsers loads the pools and Services of some namespaces, and all that could use them.
func (p *picture) loadUsers(ctx context.Context, namespaces ...string) error {
	var own, foreign []source
	for _, namespace := range namespaces {
		own = append(own, sourcesIn(namespace, everyKind...)...)
	}
	if err := p.load(ctx, own...); err != nil {
		return err
	}
	for _, namespace := range namespaces {
		if len(p.gaps(source{refs.KindGrant, namespace})) > 0 {
			foreign = append(foreign, sourcesIn(metav1.NamespaceAll, routeKinds...)...)
		}
	}
	for _, target := range p.managed(namespaces...) {
		foreign = append(foreign, p.grantees(target)...)
	}
	if err := p.load(ctx, foreign...); err != nil {
		return err
	}
	// A CRD that cannot be read hides no user: only a terminating one matters, and that makes users not count.
	crd, err := p.cluster.server.CRDs.Get(ctx, resource.Pools.Name(), metav1.GetOptions{})
	if err == nil {
		p.SetPoolCRD(refs.ScopeOf(crd))
	} else if !apierrors.IsNotFound(err) && !unreadable(err) {
		return err
	}
	p.operator, err = p.cluster.findOperator(ctx)
	return err
}

// loadEverything is loadUsers for every namespace that has a pool or a guarded Service.
func (p *picture) loadEverything(ctx context.Context) (namespaces []string, err error) {
	if err := p.load(ctx, sourcesIn(metav1.NamespaceAll, everyKind...)...); err != nil {
		return nil, err
	}
	for _, pool := range p.Pools() {
		namespaces = append(namespaces, pool.Namespace)
	}
	for service := range p.guarded {
		namespaces = append(namespaces, service.Namespace)
	}
	namespaces = sets.List(sets.New(namespaces...))
	return namespaces, p.loadUsers(ctx, namespaces...)
}

// managed returns the pools of some namespaces, each followed by its picker Service unless that came earlier.
func (p *picture) managed(namespaces ...string) []refs.Ref {
	var targets []refs.Ref
	wanted, seen := sets.New(namespaces...), sets.New[refs.Ref]()
	for _, pool := range p.Pools() {
		if !wanted.Has(pool.Namespace) {
			continue
		}
		targets = append(targets, pool.Ref)
		if picker, ok := pool.PickerService(); ok && !seen.Has(picker) {
			seen.Insert(picker)
			targets = append(targets, picker)
		}
	}
	return targets
}

// grantees returns where routes that may name the targets from another namespace would be.
func (p *picture) grantees(targets ...refs.Ref) []source {
	var sources []source
	for _, from := range usage.Grantees(p.Grants(targets[0].Namespace), targets) {
		sources = append(sources, source{from.Kind, from.Namespace})
	}
	return sources
}

// load reads the sources that it has not tried yet. One that is unreadable is no error.
func (p *picture) load(ctx context.Context, sources ...source) error {
	sources = slices.DeleteFunc(sets.New(sources...).UnsortedList(), func(s source) bool {
		_, tried := p.tried[s]
		return tried || p.hasAll(s.kind)
	})
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelReads)
	for _, s := range sources {
		group.Go(func() error {
			err := p.read(ctx, s)
			if err != nil && !unreadable(err) {
				return err
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.tried[s] = err
			return nil
		})
	}
	return group.Wait()
}

// hasAll reports whether a kind was read in every namespace.
func (p *picture) hasAll(kind refs.Kind) bool {
	err, tried := p.tried[source{kind, metav1.NamespaceAll}]
	return tried && err == nil
}

// unreadable tells an error that will stay from a failure of the connection or the server.
func unreadable(err error) bool {
	return apierrors.IsForbidden(err) || errors.Is(err, resource.ErrUnknownVersion)
}

func (p *picture) read(ctx context.Context, s source) error {
	switch s.kind {
	case refs.KindPool:
		return list(ctx, p, resource.Pools, s, func(o *inferencev1.InferencePool) { p.AddPool(refs.PoolOf(o)) })
	case refs.KindService:
		return list(ctx, p, resource.Services, s, func(o *corev1.Service) { p.addService(refs.ServiceOf(o)) })
	case refs.KindHTTPRoute:
		return list(ctx, p, resource.HTTPRoutes, s, func(o *gatewayv1.HTTPRoute) { p.addRoute(refs.HTTPRouteOf(o)) })
	case refs.KindGRPCRoute:
		return list(ctx, p, resource.GRPCRoutes, s, func(o *gatewayv1.GRPCRoute) { p.addRoute(refs.GRPCRouteOf(o)) })
	case refs.KindGrant:
		return list(ctx, p, resource.Grants, s, func(o *gatewayv1.ReferenceGrant) { p.AddGrant(refs.GrantOf(o)) })
	case kindPoolUsage:
		return list(ctx, p, resource.PoolUsages, s, func(o *v1alpha1.PoolUsage) {
			p.records[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] = o.Status
		})
	default:
		return p.readNamespace(ctx, s)
	}
}

func (p *picture) readNamespace(ctx context.Context, s source) error {
	add := func(o *corev1.Namespace) { p.AddNamespace(refs.ScopeOf(o)) }
	if s.namespace == metav1.NamespaceAll {
		return list(ctx, p, resource.Namespaces, s, add)
	}
	namespace, err := resource.For(p.cluster.server, resource.Namespaces).Get(ctx, types.NamespacedName{Name: s.namespace})
	if err == nil {
		add(namespace)
	}
	return ignoreNotFound(err)
}

func list[O resource.Object](ctx context.Context, p *picture, kind resource.Kind[O], s source, add func(O)) error {
	objects, err := resource.For(p.cluster.server, kind).List(ctx, s.namespace)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, object := range objects {
		add(object)
		if owners := object.GetOwnerReferences(); len(owners) == 1 {
			p.dependents[owners[0].UID] = append(p.dependents[owners[0].UID], refs.ObjectOf(s.kind, object).Ref)
		}
	}
	return err
}

func (p *picture) addService(service *refs.Service) {
	p.AddService(service)
	if service.HasFinalizer() {
		p.guarded.Insert(service.Ref)
	}
}

func (p *picture) addRoute(route *refs.Route) {
	p.AddRoute(route)
	p.routes[route.Ref] = route
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
