package usage

import (
	"slices"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// View is a picture of the cluster. Callers may reorder the slices that it returns.
type View interface {
	// Namespace returns the zero Scope for one that is not known.
	Namespace(name string) refs.Scope
	PoolCRD() refs.Scope
	// Pool and Service return nil for one that does not exist.
	Pool(ref refs.Ref) *refs.Pool
	Service(ref refs.Ref) *refs.Service
	// PoolsOf returns the pools whose picker a Service is.
	PoolsOf(service refs.Ref) []*refs.Pool
	// RoutesTo returns the routes that name any of the targets, each once. A route
	// that is moving from one of the targets to another must not be missed.
	RoutesTo(targets ...refs.Ref) []*refs.Route
	Grants(namespace string) []*refs.Grant
}

// WithoutUsers returns all of a Usage but its users: enough to tell whether the
// target is protected, at a cost that does not grow with its routes.
func WithoutUsers(view View, target refs.Target) policy.Usage {
	u := policy.Usage{Target: target, Namespace: view.Namespace(target.Namespace)}
	if target.Kind == refs.KindService {
		u.Pools = view.PoolsOf(target.Ref)
		slices.SortFunc(u.Pools, func(a, b *refs.Pool) int { return refs.Compare(a.Ref, b.Ref) })
	}
	return u
}

// Of returns who uses a pool or a Service.
func Of(view View, target refs.Target) policy.Usage {
	u := WithoutUsers(view, target)
	// Once the CRD is terminating the pickers have stopped, and to hold on would
	// only keep anyone from installing it again.
	if !u.Managed() || view.PoolCRD().Terminating {
		return u
	}

	// To use any of these is to use the target.
	paths := []refs.Target{target}
	for _, pool := range u.Pools {
		paths = append(paths, pool.Target)
	}
	u.Routes = users(view, paths)
	for _, path := range paths {
		// Nobody would come to lift these in a namespace that is going away.
		if path.Pin != nil && !u.Namespace.Terminating {
			u.Pinned = append(u.Pinned, path)
		}
		if path.Exported && !u.Namespace.Terminating {
			u.Exported = append(u.Exported, path)
		}
	}
	return u
}

// users returns the routes that count for any of the paths, which share a namespace.
func users(view View, paths []refs.Target) []policy.User {
	byRef := make(map[refs.Ref]refs.Target, len(paths))
	targets := make([]refs.Ref, len(paths))
	for i, path := range paths {
		byRef[path.Ref], targets[i] = path, path.Ref
	}
	grants := view.Grants(paths[0].Namespace)
	slices.SortFunc(grants, func(a, b *refs.Grant) int { return refs.Compare(a.Ref, b.Ref) })

	var found []policy.User
	for _, route := range view.RoutesTo(targets...) {
		var user policy.User
		for _, backend := range route.Backends {
			path, named := byRef[backend.Ref]
			if !named {
				continue
			}
			// Of several backends that lead to the target, prefer one that carries traffic.
			if grant, exclusion := Counts(route, path.Object, grants); exclusion == "" && (user.Route == nil || user.ZeroWeight) {
				user = policy.User{Route: route, Via: path.Ref, Grant: grant, ZeroWeight: backend.ZeroWeight}
			}
		}
		if user.Route != nil {
			found = append(found, user)
		}
	}
	slices.SortFunc(found, func(a, b policy.User) int { return refs.Compare(a.Ref, b.Ref) })
	return found
}

// Exclusion says why a route that names an object does not count as its user.
type Exclusion string

// The routes that do not count.
const (
	// NotGranted keeps one tenant from pinning another's pool.
	NotGranted Exclusion = "NotGranted"
	// RouteTerminating and OwnedByTarget keep garbage collection from deadlocking.
	RouteTerminating Exclusion = "Terminating"
	OwnedByTarget    Exclusion = "OwnedByTarget"
)

// Counts judges a route that names target. It returns the grant that the route
// needed, if any, and an empty Exclusion if the route counts.
func Counts(route *refs.Route, target refs.Object, grants []*refs.Grant) (*refs.Grant, Exclusion) {
	grant, permitted := refs.Permitted(route.Ref, target.Ref, grants)
	switch {
	case !permitted:
		return nil, NotGranted
	case route.Terminating():
		return grant, RouteTerminating
	case route.SoleOwner != "" && route.SoleOwner == target.UID && !target.Orphaning: // an orphan will outlive its owner
		return grant, OwnedByTarget
	default:
		return grant, ""
	}
}

// Target returns the pool or the Service that ref names, if it exists.
func Target(view View, ref refs.Ref) (refs.Target, bool) {
	if ref.Kind == refs.KindPool {
		if pool := view.Pool(ref); pool != nil {
			return pool.Target, true
		}
	} else if service := view.Service(ref); service != nil {
		return service.Target, true
	}
	return refs.Target{}, false
}

// Picker returns a pool's picker Service, or nil.
func Picker(view View, pool *refs.Pool) *refs.Service {
	if ref, ok := pool.PickerService(); ok {
		return view.Service(ref)
	}
	return nil
}
