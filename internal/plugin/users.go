package plugin

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Usage is who uses a pool or a Service, as far as the caller can tell.
type Usage struct {
	graph.Usage

	// Recorded are the gaps that PoolUsages have filled.
	Recorded Gaps
}

// Idle reports whether it is certain that nothing sends the target a request. A PoolUsage has no weights.
func (u Usage) Idle() bool {
	return len(u.Gaps) == 0 && !u.Claimed() && !slices.ContainsFunc(u.Routes, func(route graph.User) bool { return !route.ZeroWeight })
}

// Users returns who uses a target. It takes from PoolUsages the users that the caller may not see.
func (v *View) Users(target kinds.Object) Usage {
	u := Usage{Usage: UsersIn(v, target)}
	if len(u.Gaps) == 0 || !u.Managed() {
		return u
	}
	var unseen []graph.User
	for _, pool := range PoolsOfUsage(v, u.Usage) {
		status := v.currentRecord(pool.Object)
		if recorded(status, v1alpha1.ConditionInUse).Status == metav1.ConditionUnknown {
			return u
		}
		for _, route := range status.ReferencedBy {
			// Where the caller can look, what is there now counts for more than the record.
			if user := standInUser(route, pool.Ref); user.Kind.Referrer == nil || slices.ContainsFunc(u.Gaps, hides(user.Ref)) {
				unseen = append(unseen, user)
			}
		}
	}
	// No PoolUsage lists a route that names the Service itself, but the Service's own condition counts it.
	if service := graph.Get[*kinds.Service](v, target.Ref); service != nil && !u.InUse() && len(unseen) == 0 &&
		!meta.IsStatusConditionFalse(service.Conditions, v1alpha1.ConditionInUse) {
		return u
	}
	u.Routes = EachOnce(append(u.Routes, unseen...))
	u.Recorded, u.Gaps = GapsOf(u.Gaps...), nil
	return u
}

// EachOnce sorts users, and keeps the first mention of each route. If a later one has weight and the first has none, it takes its place.
func EachOnce(users []graph.User) (unique []graph.User) {
	slices.SortStableFunc(users, func(a, b graph.User) int { return kinds.Compare(a.Ref, b.Ref) })
	for _, user := range users {
		last := len(unique) - 1
		if last < 0 || unique[last].Ref != user.Ref {
			unique = append(unique, user)
		} else if unique[last].ZeroWeight && !user.ZeroWeight && !IsStandIn(user.Object) { // A PoolUsage has no weights.
			unique[last] = user
		}
	}
	return unique
}

// hides returns a test of whether a gap keeps the caller from seeing that a route is a user.
func hides(route kinds.Ref) func(graph.Gap) bool {
	return func(gap graph.Gap) bool {
		return gap.Kind == kinds.GrantKind || gap.Source == graph.Source{Kind: route.Kind, Namespace: route.Namespace}
	}
}

// UsersIn is graph.Users for a caller who may read every route of the cluster and no grant.
// Grants hide nothing from that caller, unless a route in another namespace names the target.
func UsersIn(g graph.Graph, target kinds.Object) graph.Usage {
	u := graph.Users(g, target)
	if len(u.Gaps) != 1 || u.Gaps[0].Kind != kinds.GrantKind {
		return u
	}
	unseen := kinds.Where(func(kind *kinds.Kind) bool {
		return kind.Referrer != nil && g.Need(graph.Source{Kind: kind}) != nil && !kind.Optional
	})
	foreign := func(route *kinds.Route) bool { return route.Namespace != target.Namespace }
	if len(unseen) == 0 && !slices.ContainsFunc(graph.RoutesTo(g, u.Entrances()...), foreign) {
		u.Gaps = nil
	}
	return u
}

// PoolsOfUsage returns the target of a usage if it is a pool, and else the pools whose picker it is.
func PoolsOfUsage(g graph.Graph, u graph.Usage) []*kinds.Pool {
	if pool := graph.Get[*kinds.Pool](g, u.Target.Ref); pool != nil {
		return []*kinds.Pool{pool}
	}
	return u.Pools
}

// EveryPool returns the v1 pools of a namespace, or of all, and then those of the old group.
// The error says why the v1 pools are not known. The others are optional, and are skipped if they cannot be read.
func EveryPool(g graph.Graph, namespace string) ([]*kinds.Pool, error) {
	pools, err := graph.List[*kinds.Pool](g, kinds.PoolKind, namespace)
	old, _ := graph.List[*kinds.Pool](g, kinds.OldPoolKind, namespace)
	return append(pools, old...), err
}

// Managed returns what gets the finalizer in a namespace, or in all: each v1 pool, and
// after it each pool's picker Service unless that came earlier. The error is EveryPool's.
func Managed(g graph.Graph, namespace string) ([]kinds.Ref, error) {
	var targets []kinds.Ref
	seen := sets.New[kinds.Ref]()
	pools, err := EveryPool(g, namespace)
	for _, pool := range pools {
		if pool.Kind.Finalized {
			targets = append(targets, pool.Ref)
		}
		if picker, ok := pool.PickerService(); ok && !seen.Has(picker) {
			seen.Insert(picker)
			targets = append(targets, picker)
		}
	}
	return targets, err
}
