package graph

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Usage is what is known about who uses a pool or a Service.
type Usage struct {
	Target kinds.Object
	// Namespace is the target's, or the zero Object if that is not known.
	Namespace kinds.Object
	// Pools are the pools whose picker a Service is, sorted.
	Pools []*kinds.Pool
	// Routes are the routes that count, sorted, each once.
	Routes []User
	// Pinned and Exported are the pools with users that cannot be seen from here, sorted.
	Pinned, Exported []kinds.Object
	// Gaps could hide a user. Skipped are the sources that were not searched, and are taken to hold none.
	Gaps, Skipped []Gap
	// Ungranted counts the routes that name the target with no grant. Only a graph of the whole cluster has them all.
	Ungranted int
}

// User is a route that counts.
type User struct {
	*kinds.Route

	// Via is what the route names: the target, or a pool whose picker it is.
	Via kinds.Ref
	// Grant permits a route in another namespace.
	Grant *kinds.Grant
	// ZeroWeight is set if the route sends the target no traffic.
	ZeroWeight bool
	// Leftover is set if the route's generator is terminating or gone, so that the route will follow.
	Leftover bool
}

// String names the route.
func (u User) String() string {
	if u.ZeroWeight {
		return u.Ref.String() + " (only with weight 0)"
	}
	return u.Ref.String()
}

// InUse reports whether anything needs the target.
func (u Usage) InUse() bool { return len(u.Routes) > 0 || u.Claimed() }

// Claimed reports whether a pin or an export needs the target.
func (u Usage) Claimed() bool { return len(u.Pinned) > 0 || len(u.Exported) > 0 }

// Managed reports whether the target is poolwarden's concern: a v1 pool, or a Service that any pool names.
func (u Usage) Managed() bool { return u.Target.Kind == kinds.PoolKind || len(u.Pools) > 0 }

// Sample returns the usage with at most n users of each sort.
func (u Usage) Sample(n int) Usage {
	u.Routes, u.Pinned, u.Exported = u.Routes[:min(n, len(u.Routes))], u.Pinned[:min(n, len(u.Pinned))], u.Exported[:min(n, len(u.Exported))]
	return u
}

// Entrances returns what a route can name to use the target: itself, or a pool whose picker it is.
func (u Usage) Entrances() []kinds.Ref {
	entrances := []kinds.Ref{u.Target.Ref}
	for _, pool := range u.Pools {
		entrances = append(entrances, pool.Ref)
	}
	return entrances
}

func (u *Usage) need(g Graph, source Source) {
	if err := g.Need(source); errors.Is(err, ErrSkipped) {
		u.Skipped = append(u.Skipped, Gap{source, err})
	} else if err != nil {
		u.Gaps = append(u.Gaps, Gap{source, err})
	}
}

// WithoutUsers returns all of a Usage but its users. That is enough to tell
// whether the target is protected, at a cost that does not grow with its routes.
func WithoutUsers(g Graph, target kinds.Object) Usage {
	u := Usage{Target: target}
	if target.Kind == kinds.ServiceKind {
		for _, kind := range kinds.Pools() {
			u.need(g, Source{kind, target.Namespace})
		}
		u.Pools = PoolsOf(g, target.Ref)
	}
	u.Namespace = Meta(g, kinds.NamespaceKind.Ref("", target.Namespace))
	return u
}

// Users returns who uses a pool or a Service. It is the one definition of "in use".
func Users(g Graph, target kinds.Object) Usage {
	u := WithoutUsers(g, target)
	// Once the CRD is terminating the pickers have stopped, and to hold on would
	// only keep anyone from installing it again.
	pools := slices.DeleteFunc(u.poolsBehind(), func(pool kinds.Object) bool {
		return pool.Kind.Finalized && Meta(g, pool.Kind.CRD()).Terminating()
	})
	if len(pools) == 0 {
		return u
	}
	entrances := []kinds.Ref{target.Ref}
	for _, pool := range pools {
		if pool.Ref != target.Ref {
			entrances = append(entrances, pool.Ref)
		}
	}
	u.need(g, Source{kinds.GrantKind, target.Namespace})
	grants := sorted[*kinds.Grant](g.List(Source{kinds.GrantKind, target.Namespace}))
	for _, source := range RouteSources(target.Namespace, grants, entrances) {
		u.need(g, source)
	}
	for _, route := range RoutesTo(g, entrances...) {
		if user, counts := userOf(route, target, entrances, grants); counts {
			user.Leftover = Leftover(g, route)
			u.Routes = append(u.Routes, user)
		} else if _, named := route.Backend(target.Ref); named && !route.Terminating() {
			if _, permitted := kinds.Permitted(route.Ref, target.Ref, grants); !permitted {
				u.Ungranted++
			}
		}
	}
	// In a terminating namespace pins and exports lapse, or they would keep it from ever going.
	if !u.Namespace.Terminating() {
		u.addClaims(pools)
	}
	return u
}

// UsersOfEveryPool returns the usage of each pool in the cluster.
func UsersOfEveryPool(g Graph) []Usage {
	pools, _ := List[*kinds.Pool](g, kinds.PoolKind, "")
	usages := make([]Usage, len(pools))
	for i, pool := range pools {
		usages[i] = Users(g, pool.Object)
	}
	return usages
}

// Leftover reports whether a route was generated from a referrer that is now terminating or gone.
func Leftover(g Graph, route *kinds.Route) bool {
	ref, generated := route.Generator()
	if !generated {
		return false
	}
	generator, err := g.Get(ref)
	if generator == nil {
		return err == nil
	}
	// A generator that is orphaning its route leaves it to serve on.
	meta := generator.Meta()
	return meta.UID != route.Controller.UID || (meta.Terminating() && !meta.Orphaning)
}

// poolsBehind returns the target if it is a pool, and otherwise the pools whose picker it is.
func (u Usage) poolsBehind() (pools []kinds.Object) {
	if u.Target.Kind != kinds.ServiceKind {
		return []kinds.Object{u.Target}
	}
	for _, pool := range u.Pools {
		pools = append(pools, pool.Object)
	}
	return pools
}

func (u *Usage) addClaims(pools []kinds.Object) {
	for _, pool := range pools {
		if pool.Pin != nil {
			u.Pinned = append(u.Pinned, pool)
		}
		if pool.Exported() {
			u.Exported = append(u.Exported, pool)
		}
	}
}

// RouteSources returns every place where a route may be that is allowed to name
// one of the targets: their own namespace, and those that the grants open them to.
func RouteSources(namespace string, grants []*kinds.Grant, targets []kinds.Ref) []Source {
	sources := sets.New[Source]()
	for _, kind := range kinds.Referrers() {
		sources.Insert(Source{kind, namespace})
	}
	for _, grant := range grants {
		if slices.ContainsFunc(targets, grant.Covers) {
			for _, from := range grant.From {
				sources.Insert(Source{from.Kind, from.Namespace})
			}
		}
	}
	return sources.UnsortedList()
}

// userOf prefers, of several backends that lead to the target, one that carries traffic.
func userOf(route *kinds.Route, target kinds.Object, entrances []kinds.Ref, grants []*kinds.Grant) (user User, counts bool) {
	for _, backend := range route.Backends {
		if !slices.Contains(entrances, backend.Ref) || (counts && !user.ZeroWeight) {
			continue
		}
		if grant, exclusion := Counts(route, backend.Ref, target, grants); exclusion == "" {
			user, counts = User{Route: route, Via: backend.Ref, Grant: grant, ZeroWeight: backend.ZeroWeight}, true
		}
	}
	return user, counts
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

// Counts judges a route that reaches target by naming via. It returns the grant
// that the route needed, if any, and an empty Exclusion if the route counts.
func Counts(route *kinds.Route, via kinds.Ref, target kinds.Object, grants []*kinds.Grant) (*kinds.Grant, Exclusion) {
	grant, permitted := kinds.Permitted(route.Ref, via, grants)
	switch {
	case !permitted:
		return nil, NotGranted
	case route.Terminating():
		return grant, RouteTerminating
	// A route goes with its only owner, unless that is orphaning it. It still needs all else on its path.
	case route.SoleOwner != "" && route.SoleOwner == target.UID && !target.Orphaning:
		return grant, OwnedByTarget
	default:
		return grant, ""
	}
}
