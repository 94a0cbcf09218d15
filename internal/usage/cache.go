package usage

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
)

// Cache is a View that informers keep. Every question is an index lookup, and
// every answer may be late: it is reason to keep a finalizer, never to remove one.
type Cache struct {
	informer.Group

	Pools    *informer.Store[refs.Pool]
	Services *informer.Store[refs.Service]

	crds, namespaces       *informer.Store[refs.Scope]
	httpRoutes, grpcRoutes *informer.Store[refs.Route]
	grants                 *informer.Store[refs.Grant]
}

var _ View = (*Cache)(nil)

// NewCache returns a cache, which the caller starts.
func NewCache(f *informer.Factory) *Cache {
	c := &Cache{
		crds:       f.CRDs,
		namespaces: informer.New(f, resource.Namespaces, informer.Options[*corev1.Namespace, refs.Scope]{Summarize: informer.Scope[*corev1.Namespace]}),
		Services:   informer.New(f, resource.Services, informer.Options[*corev1.Service, refs.Service]{Summarize: refs.ServiceOf}),
		Pools:      informer.New(f, resource.Pools, informer.Options[*inferencev1.InferencePool, refs.Pool]{Summarize: refs.PoolOf, Keys: poolKeys}),
		httpRoutes: informer.New(f, resource.HTTPRoutes, informer.Options[*gatewayv1.HTTPRoute, refs.Route]{Summarize: refs.HTTPRouteOf, Keys: routeKeys}),
		grpcRoutes: informer.New(f, resource.GRPCRoutes, informer.Options[*gatewayv1.GRPCRoute, refs.Route]{Summarize: refs.GRPCRouteOf, Keys: routeKeys}),
		grants:     informer.New(f, resource.Grants, informer.Options[*gatewayv1.ReferenceGrant, refs.Grant]{Summarize: refs.GrantOf, Keys: grantKeys}),
	}
	c.Group = informer.Group{c.crds, c.namespaces, c.Services, c.Pools, c.httpRoutes, c.grpcRoutes, c.grants}
	return c
}

// A namespace's name has no space, so it cannot be mistaken for the key of an object.
func poolKeys(pool *refs.Pool) []string {
	keys := []string{pool.Namespace, "shadow " + pool.Namespace + "/" + v1alpha1.ShadowServiceName(pool.Name)}
	if picker, ok := pool.PickerService(); ok {
		keys = append(keys, picker.String())
	}
	return keys
}

func routeKeys(route *refs.Route) []string {
	keys := make([]string, 0, len(route.Backends)+len(route.Parents))
	for _, backend := range route.Backends {
		keys = append(keys, backend.String())
	}
	for _, parent := range route.Parents {
		keys = append(keys, parent.Gateway.String())
	}
	return keys
}

func grantKeys(grant *refs.Grant) []string { return []string{grant.Namespace} }

// Namespace implements View.
func (c *Cache) Namespace(name string) refs.Scope {
	return ptr.Deref(c.namespaces.Get(types.NamespacedName{Name: name}), refs.Scope{})
}

// PoolCRD implements View.
func (c *Cache) PoolCRD() refs.Scope {
	return ptr.Deref(c.crds.Get(types.NamespacedName{Name: resource.Pools.Name()}), refs.Scope{})
}

// Pool implements View.
func (c *Cache) Pool(ref refs.Ref) *refs.Pool { return c.Pools.Get(ref.Key()) }

// Service implements View.
func (c *Cache) Service(ref refs.Ref) *refs.Service { return c.Services.Get(ref.Key()) }

// PoolsOf implements View.
func (c *Cache) PoolsOf(service refs.Ref) []*refs.Pool { return c.Pools.Lookup(service.String()) }

// PoolsShadowedBy returns the pool, if any, whose shadow Service has this name.
func (c *Cache) PoolsShadowedBy(service types.NamespacedName) []*refs.Pool {
	return c.Pools.Lookup("shadow " + service.String())
}

// RoutesTo implements View. A Gateway is a target too, of the routes that name a pool.
func (c *Cache) RoutesTo(targets ...refs.Ref) []*refs.Route {
	keys := make([]string, len(targets))
	for i, target := range targets {
		keys[i] = target.String()
	}
	return slices.Concat(c.httpRoutes.Lookup(keys...), c.grpcRoutes.Lookup(keys...))
}

// Grants implements View.
func (c *Cache) Grants(namespace string) []*refs.Grant { return c.grants.Lookup(namespace) }

// Unreadable returns why users may be missing from the cache for good, or nil.
func (c *Cache) Unreadable() error {
	return cmp.Or(c.httpRoutes.Unreadable(), c.grpcRoutes.Unreadable(), c.grants.Unreadable())
}
