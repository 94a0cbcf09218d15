package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// lanes is the number of clients that work at once. Each has a namespace of its own, and reaches into the next.
const lanes = 8

// settings are the operator's flags, and the shape of the cluster.
type settings struct {
	Webhooks            bool
	Shadows, PoolStatus string
	// TwoServers has the operator and the clients take turns between two API servers on the one etcd.
	TwoServers bool
}

// history is a list of steps. Those of one lane run in order, and the lanes race.
type history struct {
	settings
	steps []step
}

type step struct {
	lane   int
	action action
}

// action is an operation, a fault or a wait. An error means that the history cannot go on.
type action interface {
	do(ctx context.Context, r *run) error
}

// fault is an action that may or may not strike. Those of one kind are counted together.
type fault interface {
	action
	kind() string
}

func (h history) String() string {
	lines := []string{fmt.Sprintf("%+v", h.settings)}
	for _, s := range h.steps {
		lines = append(lines, fmt.Sprintf("lane %d: %s%+v", s.lane, strings.TrimPrefix(fmt.Sprintf("%T", s.action), "faults."), s.action))
	}
	return strings.Join(lines, "\n")
}

// histories generates histories of at least the given length, with each of the given faults somewhere in them.
func histories(s settings, length int, given ...fault) *rapid.Generator[history] {
	return rapid.Custom(func(t *rapid.T) history {
		h := history{settings: s}
		for len(h.steps) < length {
			d := dice{T: t}
			d.lane = d.roll(lanes)
			for _, a := range d.episode() {
				h.steps = append(h.steps, step{d.lane, a})
			}
		}
		for _, f := range given {
			d := dice{T: t}
			h.steps = slices.Insert(h.steps, length/5+d.roll(length*3/5), step{d.roll(lanes), f})
		}
		return h
	})
}

// dice draws the actions of one lane.
type dice struct {
	*rapid.T

	lane int
}

// roll draws evenly from [0, n). Rapid's own integers favour small values, which would undo the weights below.
func (d dice) roll(n int) int {
	value := 0
	for range 14 {
		if value *= 2; rapid.Bool().Draw(d.T, "bit") {
			value++
		}
	}
	return value % n
}

func (d dice) oneIn(n int) bool { return d.roll(n) == 0 }

func pick[T any](d dice, values ...T) T { return values[d.roll(len(values))] }

func (d dice) duration(upTo time.Duration) time.Duration {
	return (upTo * time.Duration(1+d.roll(10)) / 10)
}

type choice struct {
	weight int
	draw   func() []action
}

func one[A action](weight int, draw func() A) choice {
	return choice{weight, func() []action { return []action{draw()} }}
}

func (d dice) choose(choices ...choice) []action {
	var urn []choice
	for _, c := range choices {
		urn = append(urn, slices.Repeat([]choice{c}, c.weight)...)
	}
	return pick(d, urn...).draw()
}

func (d dice) episode() []action {
	return d.choose(choice{56, d.operation}, choice{28, d.siteOperation}, choice{10, d.fault}, choice{6, d.plot})
}

func (d dice) operation() []action {
	return d.choose(
		one(24, func() putPool { return d.pool(d.object(pools)) }),
		one(16, func() putService { return putService{d.object(services), d.app(), d.stack()} }),
		one(30, d.route),
		one(8, d.grant),
		one(10, func() putPod { return putPod{d.object(pods), d.app(), !d.oneIn(3)} }),
		one(16, func() putWorkload { return d.workload(d.object(d.workloadKind())) }),
		one(6, func() putGateway { return putGateway{d.object(gateways), !d.oneIn(3)} }),
		one(10, func() remove { return d.remove(d.object(pick(d, linkKinds...))) }),
		one(3, func() annotate {
			return annotate{d.object(pick(d, linkKinds...)), v1alpha1.ProtectionAnnotation, d.mode()}
		}),
		one(34, func() remove { return d.remove(d.target()) }),
		one(26, func() remove { return d.remove(d.object(d.routeKind())) }),
		one(8, func() remove { return d.remove(d.object(pick(d, grants, pods, poolUsages))) }),
		one(2, func() removeShadow { return removeShadow{d.object(pools)} }),
		one(12, func() annotate { return annotate{d.target(), v1alpha1.ProtectionAnnotation, d.mode()} }),
		one(4, func() annotate {
			return annotate{place{namespaces, d.lane, ""}, v1alpha1.ProtectionAnnotation, d.mode()}
		}),
		one(4, func() annotate {
			return annotate{d.object(pools), v1alpha1.PinnedAnnotation, pick(d, "", "", "a reason")}
		}),
		one(2, func() annotate {
			return annotate{d.object(pools), v1alpha1.ExportAnnotation, pick(d, "", "", "ClusterSet")}
		}),
		one(10, func() finalize { return finalize{pick(d, d.target(), d.target(), d.object(d.routeKind())), d.oneIn(3)} }),
		one(8, func() strip { return strip{d.target(), d.oneIn(5)} }),
		one(4, func() wipeStatus { return wipeStatus{d.object(pick(d, pools, services, poolUsages)), d.oneIn(2)} }),
	)
}

// siteOperation changes a workload, a Gateway or a grant of a site.
func (d dice) siteOperation() []action {
	at := func(r resource) place {
		object := d.object(r)
		object.Lane = site(object.Lane)
		return object
	}
	return d.choose(
		one(12, func() putWorkload { return d.workload(at(d.workloadKind())) }),
		one(4, func() putGateway { return putGateway{at(gateways), !d.oneIn(4)} }),
		one(4, func() putGrant { return visitorGrant(at(grants)) }),
		one(16, func() remove { return d.remove(at(pick(d, linkKinds...))) }),
		one(3, func() scale { return scale{at(d.workloadKind()), d.oneIn(2), d.oneIn(3)} }),
	)
}

func (d dice) workload(at place) putWorkload {
	return putWorkload{at, d.app(), !d.oneIn(4), pick(d, alone, alone, alone, underOwner)}
}

// object draws from few names, so that steps meet. Now and then it is the next lane's, so that they race.
func (d dice) object(r resource) place {
	at := d.own(r)
	if d.oneIn(8) {
		at.Lane = d.next()
	}
	return at
}

func (d dice) own(r resource) place {
	names := map[resource][]string{pools: {"p0", "p1", "p2"}, poolUsages: {"p0", "p1", "p2"}, services: {"s0", "s1"}}[r]
	if names == nil {
		names = []string{"x0", "x1"}
	}
	return place{r, d.lane, pick(d, names...)}
}

func (d dice) next() int              { return (d.lane + 1) % lanes }
func (d dice) previous() int          { return (d.lane + lanes - 1) % lanes }
func (d dice) target() place          { return d.object(pick(d, pools, pools, services)) }
func (d dice) routeKind() resource    { return pick(d, routeKinds...) }
func (d dice) workloadKind() resource { return pick(d, workloadKinds...) }
func (d dice) app() string            { return pick(d, "a", "b") }
func (d dice) stack() stack           { return pick(d, alone, alone, alone, inRelease, underOwner) }

func (d dice) mode() string {
	return pick(d, "", "", "", "strict", "strict", "Strict ", "refuse", "hold", "hold", "hold", " Hold", "none", "NONE ", "nonsense")
}

func (d dice) pool(at place) putPool {
	return putPool{at, pick(d, "s0", "s0", "s0", "s1", "s1", ""), d.app(), 1 + d.roll(2), d.stack()}
}

func (d dice) route() putRoute {
	route := putRoute{At: d.object(d.routeKind()), Stack: d.stack()}
	if !d.oneIn(4) {
		route.Parents = slices.Compact([]place{d.object(gateways), d.object(gateways)})
	}
	if d.oneIn(12) {
		pool := d.own(pools)
		pool.Lane = route.At.Lane
		route.Stack, route.Backends = underPool, []backend{{pool, asBackend}}
		return route
	}
	for range pick(d, 1, 1, 1, 2) {
		to := d.own(pick(d, pools, pools, pools, pools, services))
		if d.oneIn(4) {
			to.Lane = d.next()
		}
		route.Backends = append(route.Backends, backend{to, pick(d, asBackend, asBackend, atWeightZero, asRuleMirror, asBackendMirror, asExternalAuth)})
	}
	return route
}

func (d dice) grant() putGrant {
	to := d.own(pick(d, pools, pools, services))
	if !d.oneIn(3) {
		to.Name = ""
	}
	return putGrant{d.own(grants), place{d.routeKind(), pick(d, d.previous(), d.previous(), d.previous(), d.next()), ""}, to}
}

func (d dice) remove(at place) remove {
	const background = metav1.DeletePropagationBackground
	return remove{at, pick(d, background, background, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan), d.oneIn(3)}
}

func (d dice) fault() []action {
	return d.choose(
		one(12, func() delayWatch { return delayWatch{pick(d, watched...), d.duration(1500 * time.Millisecond)} }),
		one(4, func() cutWatch { return cutWatch{pick(d, watched...), d.oneIn(2)} }),
		one(10, func() disturb { return disturb{pick(d, reads...), pick(d, readEffects...), 1 + d.roll(3)} }),
		one(12, func() disturb { return disturb{pick(d, writes...), pick(d, writeEffects...), 1 + d.roll(3)} }),
		one(1, func() disturb { return disturb{pick(d, ownReads...), pick(d, readEffects...), 1} }),
		one(1, func() disturb { return disturb{pick(d, writes...), pick(d, killBefore, killAfter), 1} }),
	)
}
