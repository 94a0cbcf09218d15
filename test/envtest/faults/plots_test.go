package faults

import (
	"slices"
	"time"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// plot draws a few steps that set up a race, which single steps would seldom line up for.
// The rest of the history still runs over it.
func (d dice) plot() []action {
	return d.choose(
		choice{5, d.unseenUser}, choice{3, d.unseenGrant}, choice{3, d.missingGrant}, choice{3, d.movingRoute},
		choice{4, d.overtakenWrite}, choice{2, d.unseenMode}, choice{2, d.quickUninstall}, choice{2, d.namespaceTeardown},
		choice{3, d.unseenSecondUser}, choice{1, d.missedEvents}, choice{1, d.missedRepair}, choice{6, d.unseenLoss}, choice{3, d.quickRetirement},
	)
}

const (
	// lag outlasts the rest of a plot.
	lag = 1200 * time.Millisecond
	// reaction is enough for the operator to act on a delete.
	reaction = 100 * time.Millisecond
)

// protected makes a pool and its picker with no other user in their namespace, and picks one of them to delete.
func (d dice) protected() (steps []action, pool, target place) {
	pool, picker := d.own(pools), d.own(services)
	target = pick(d, pool, pool, picker)
	return []action{
		clearRoutes{d.lane},
		putService{picker, d.app(), alone},
		putPool{pool, picker.Name, d.app(), 1, alone},
		annotate{target, v1alpha1.ProtectionAnnotation, pick(d, "hold", "hold", "hold", "hold", "refuse", "strict")},
		awaitFinalizer{target},
	}, pool, target
}

func routeTo(at, pool place) putRoute {
	return putRoute{At: at, Backends: []backend{{pool, asBackend}}}
}

// unseenUser deletes an object whose route the cache has not seen.
func (d dice) unseenUser() []action {
	steps, pool, target := d.protected()
	route := d.own(d.routeKind())
	return append(steps, delayWatch{route.Resource, lag}, routeTo(route, pool), d.remove(target), pause{reaction})
}

// unseenSecondUser removes the only route that the cache knows of a held object, which has another.
func (d dice) unseenSecondUser() []action {
	steps, pool, target := d.protected()
	known, unseen := d.own(httpRoutes), d.own(pick(d, grpcRoutes, tlsRoutes))
	if d.oneIn(2) {
		known, unseen = unseen, known
	}
	return append(steps, routeTo(known, pool), delayWatch{unseen.Resource, lag}, routeTo(unseen, pool),
		d.remove(target), pause{reaction}, d.remove(known), pause{reaction})
}

// unseenGrant deletes an object whose only user is in another namespace, under a grant that the cache has not seen.
func (d dice) unseenGrant() []action {
	steps, pool, target := d.protected()
	route := place{d.routeKind(), d.previous(), "visitor"}
	return append(steps, delayWatch{grants, lag}, putGrant{d.own(grants), route, pool}, routeTo(route, pool),
		d.remove(target), pause{reaction}, d.remove(route))
}

// missingGrant deletes an object that a route in another namespace names without permission.
func (d dice) missingGrant() []action {
	steps, pool, target := d.protected()
	return append(steps, routeTo(place{d.routeKind(), d.next(), "intruder"}, pool), d.remove(target))
}

// movingRoute takes a route from one pool of a deleted picker to another, and deletes the first.
func (d dice) movingRoute() []action {
	picker, route := d.own(services), d.own(d.routeKind())
	from, to := place{pools, d.lane, "p0"}, place{pools, d.lane, "p1"}
	return []action{
		clearRoutes{d.lane}, putService{picker, d.app(), alone}, annotate{picker, v1alpha1.ProtectionAnnotation, "hold"},
		putPool{from, picker.Name, d.app(), 1, alone}, putPool{to, picker.Name, d.app(), 1, alone}, awaitFinalizer{picker},
		delayWatch{route.Resource, lag}, routeTo(route, from),
		disturb{call{"list", pick(d, route.Resource, pools), ""}, pick(d, stallRequest, stallResponse), 2},
		d.remove(picker), routeTo(route, to), d.remove(from), pause{reaction},
	}
}

// overtakenWrite stalls the removal of a finalizer while the reasons for it go away.
func (d dice) overtakenWrite() []action {
	steps, pool, target := d.protected()
	return append(steps, stallRelease{target},
		annotate{target, v1alpha1.ProtectionAnnotation, "hold"}, finalize{target, d.oneIn(2)},
		routeTo(d.own(d.routeKind()), pool), d.remove(target), pause{stall}, finalize{target, false})
}

// unseenMode deletes an object while the cache still shows a laxer mode on its namespace.
func (d dice) unseenMode() []action {
	steps, pool, target := d.protected()
	namespace := place{namespaces, d.lane, ""}
	steps = append(steps, routeTo(d.own(d.routeKind()), pool),
		annotate{namespace, v1alpha1.ProtectionAnnotation, pick(d, "none", "hold")}, pause{reaction / 2},
		delayWatch{namespaces, lag}, annotate{namespace, v1alpha1.ProtectionAnnotation, pick(d, "hold", "refuse")},
		annotate{target, v1alpha1.ProtectionAnnotation, ""})
	if d.oneIn(2) {
		steps = append(steps, disturb{call{"list", grants, ""}, answer500, 3})
	}
	return append(steps, d.remove(target), pause{reaction})
}

// quickUninstall deletes an object right after its route, which the cache still shows.
func (d dice) quickUninstall() []action {
	steps, pool, target := d.protected()
	route := d.own(d.routeKind())
	return append(steps, routeTo(route, pool), pause{reaction / 2}, delayWatch{route.Resource, lag}, d.remove(route), d.remove(target))
}

// unseenLoss deletes both of two objects that hold one link of a site, while the cache shows the first still there.
func (d dice) unseenLoss() []action {
	kind, app := pick(d, linkKinds...), d.app()
	var puts, removals []action
	for _, name := range []string{"x0", "x1"} {
		at := place{kind, site(d.lane), name}
		switch kind {
		case gateways:
			puts = append(puts, putGateway{at, true})
		case grants:
			puts = append(puts, visitorGrant(at))
		default:
			puts = append(puts, putWorkload{at, app, true, alone})
		}
		removals = append(removals, d.remove(at))
	}
	return slices.Concat(puts, []action{pause{reaction / 2}, delayWatch{kind, lag}}, removals)
}

// quickRetirement deletes a strict model's workload and Gateway right after its route, which the cache still shows.
func (d dice) quickRetirement() []action {
	pool, servers, gateway := d.own(pools), d.own(d.workloadKind()), d.own(gateways)
	route := routeTo(d.own(pick(d, httpRoutes, grpcRoutes)), pool)
	route.Parents = []place{gateway}
	return []action{
		annotate{place{namespaces, d.lane, ""}, v1alpha1.ProtectionAnnotation, "strict"},
		putWorkload{servers, "a", true, alone}, putGateway{gateway, true}, putPool{pool, "", "a", 1, alone}, route,
		pause{reaction}, delayWatch{route.At.Resource, lag}, clearRoutes{d.lane}, d.remove(servers), d.remove(gateway),
	}
}

// missedEvents makes changes that a cache learns of only from a new list. The
// lane then moves on, so that no later event mends what the operator missed.
func (d dice) missedEvents() []action {
	kind := pick(d, pools, services, httpRoutes, grpcRoutes, tlsRoutes, grants, poolUsages, gateways, deployments)
	steps := []action{delayWatch{kind, lag}}
	for range 8 {
		steps = append(steps, d.operation()...)
	}
	return append(steps, cutWatch{kind, true}, moveOn{d.lane})
}

// missedRepair deletes what the operator keeps for a pool, and then its
// replacement, which comes and goes without a cache ever showing it.
func (d dice) missedRepair() []action {
	steps, pool, _ := d.protected()
	kind, removal := services, action(removeShadow{pool})
	if d.oneIn(3) {
		kind, removal = poolUsages, d.remove(place{poolUsages, d.lane, pool.Name})
	}
	return append(steps, routeTo(d.own(d.routeKind()), pool), pause{2 * lag}, removal, pause{reaction / 2},
		delayWatch{kind, lag}, pause{stall}, removal, cutWatch{kind, true}, moveOn{d.lane})
}

// namespaceTeardown deletes the lane's namespace, works on in it for a while, and moves to a new one.
func (d dice) namespaceTeardown() []action {
	steps := []action{d.remove(place{namespaces, d.lane, ""})}
	for range d.roll(5) {
		steps = append(steps, d.operation()...)
	}
	return append(steps, moveOn{d.lane})
}
