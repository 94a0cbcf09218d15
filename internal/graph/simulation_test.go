package graph_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

var simulations = flag.Int("simulations", 5000, "how many random graphs and changes to hold Impact against")

// world is a cluster in plain terms. It shares no logic with the package.
type world struct {
	gateways, services map[string]bool
	grant              bool
	routes             map[string]simRoute
	pools              map[string]simPool
	workloads          map[string]simWorkload
}

type simRoute struct {
	foreign bool
	parents []string
	// weights has the weight of each pool that it names.
	weights map[string]int
}

type simPool struct{ app, picker string }

type simWorkload struct {
	app, serves     string
	replicas, ready int32
	prefill         bool
}

// answers follows one request through a pool, the way that a gateway would.
func (w world) answers(routeName, poolName string) bool {
	route, pool := w.routes[routeName], w.pools[poolName]
	attached := slices.ContainsFunc(route.parents, func(name string) bool { return w.gateways[name] })
	if !attached || (route.foreign && !w.grant) || pool.app == "" || !w.services[pool.picker] {
		return false
	}
	picked, served := false, false
	for _, workload := range w.workloads {
		if workload.app == pool.picker && workload.replicas > 0 {
			// The Service may send the request to any picker, and one for another pool fails it.
			if workload.serves != "" && workload.serves != poolName {
				return false
			}
			picked = picked || workload.ready > 0
		}
		served = served || (workload.app == pool.app && workload.ready > 0 && !workload.prefill)
	}
	return picked && served
}

type dice struct{ *rand.Rand }

func (d dice) one(of ...string) string { return of[d.IntN(len(of))] }
func (d dice) mostly() bool            { return d.IntN(8) > 0 }

func (d dice) workload(app string) simWorkload {
	w := simWorkload{app: app, prefill: !d.mostly() && strings.HasPrefix(app, "model")}
	if d.mostly() {
		w.replicas = 1
	}
	if d.mostly() {
		w.ready = w.replicas
	}
	if !d.mostly() {
		w.serves = d.one("pool0", "pool1")
	}
	return w
}

func (d dice) pool() simPool { return simPool{d.one("model0", "model1"), d.one("epp0", "epp1")} }

func (d dice) world() world {
	w := world{
		gateways: map[string]bool{"gateway0": d.mostly(), "gateway1": d.mostly()}, services: map[string]bool{"epp0": d.mostly(), "epp1": d.mostly()},
		grant: d.mostly(), routes: map[string]simRoute{}, pools: map[string]simPool{"pool0": d.pool(), "pool1": d.pool()}, workloads: map[string]simWorkload{},
	}
	for i, app := range []string{"model0", "model1", "epp0", "epp1", d.one("model0", "epp0"), d.one("model1", "epp1")} {
		w.workloads[fmt.Sprint("workload", i)] = d.workload(app)
	}
	for _, name := range []string{"route0", "route1"} {
		route := simRoute{foreign: d.IntN(3) == 0, parents: []string{d.one("gateway0", "gateway1"), d.one("gateway0", "gateway1")}, weights: map[string]int{}}
		route.weights[d.one("pool0", "pool1")], route.weights[d.one("pool0", "pool1")] = d.IntN(3), d.IntN(3)
		w.routes[name] = route
	}
	return w
}

// change edits or removes one object that is not a route, and returns its kind and name.
func (d dice) change(w *world) kinds.Ref {
	switch d.IntN(7) {
	case 0:
		name := d.one("gateway0", "gateway1")
		w.gateways[name] = !w.gateways[name]
		return kinds.GatewayKind.Ref("models", name)
	case 1:
		name := d.one("epp0", "epp1")
		w.services[name] = !w.services[name]
		return kinds.ServiceKind.Ref("models", name)
	case 2:
		w.grant = !w.grant
		return kinds.GrantKind.Ref("models", "team")
	case 3:
		name := d.one("pool0", "pool1")
		if w.pools[name] = d.pool(); !d.mostly() {
			delete(w.pools, name)
		}
		return kinds.PoolKind.Ref("models", name)
	default:
		name := fmt.Sprint("workload", d.IntN(6))
		if w.workloads[name] = d.workload(d.one("model0", "model1", "epp0", "epp1")); d.IntN(2) == 0 {
			delete(w.workloads, name)
		}
		return kinds.DeploymentKind.Ref("models", name)
	}
}

// graph builds summaries directly, which is quick enough for a million worlds.
func (w world) graph() *graph.Memory {
	g := &graph.Memory{}
	in := func(kind *kinds.Kind, name string) kinds.Object { return kinds.Object{Ref: kind.Ref("models", name)} }
	app := func(name string) kinds.Labels { return kinds.Labels(",app=" + name + ",") }
	for name, exists := range w.gateways {
		if exists {
			g.Put(&kinds.Gateway{Object: in(kinds.GatewayKind, name), Listeners: fixture.Gateway("", "").Spec.Listeners})
		}
	}
	for name, exists := range w.services {
		if exists {
			g.Put(&kinds.Service{Object: in(kinds.ServiceKind, name), Selector: app(name), Ports: []int32{9002}})
		}
	}
	if w.grant {
		g.Put(kinds.GrantKind.Summarize(fixture.Grant("models", "team", "team")))
	}
	for name, pool := range w.pools {
		g.Put(&kinds.Pool{Object: in(kinds.PoolKind, name), Selector: app(pool.app), Picker: &kinds.Picker{Kind: "Service", Name: pool.picker, Port: 9002}})
	}
	for name, workload := range w.workloads {
		template := kinds.Template{Labels: app(workload.app), Account: "default", Flags: &kinds.PickerFlags{Name: workload.serves}}
		if workload.prefill {
			template.Labels += "llm-d.ai/role=prefill,"
		}
		g.Put(&kinds.Workload{Object: in(kinds.DeploymentKind, name), Template: template, Replicas: workload.replicas, Ready: workload.ready})
	}
	for name, route := range w.routes {
		node := &kinds.Route{Object: in(kinds.HTTPRouteKind, name)}
		if route.foreign {
			node.Namespace = "team"
		}
		for _, pool := range slices.Sorted(maps.Keys(route.weights)) {
			node.Backends = append(node.Backends, kinds.Backend{Ref: kinds.PoolKind.Ref("models", pool), Needed: route.weights[pool] > 0})
		}
		for _, parent := range route.parents {
			node.Parents = append(node.Parents, kinds.Parent{Gateway: kinds.GatewayKind.Ref("models", parent), Sections: []kinds.Section{{}}})
		}
		g.Put(node)
	}
	return g
}

// Impact judges each link alone, so about a path that was broken already a request can say only whether it was mended.
func TestImpactAgreesWithASimulatedRequest(t *testing.T) {
	cut, mended := 0, 0
	for seed := range uint64(*simulations) { //nolint:gosec // a count of runs
		d := dice{rand.New(rand.NewPCG(seed, 0))}                                //nolint:gosec // seeded on purpose
		before, after := dice{rand.New(rand.NewPCG(seed, 0))}.world(), d.world() //nolint:gosec // the same world twice
		changed, overlay := d.change(&after), graph.Over(before.graph())
		if node, _ := after.graph().Get(changed); node != nil {
			overlay.Put(node)
		} else {
			overlay.Remove(changed)
		}
		effects := graph.Impact(overlay)
		for route, spec := range before.routes {
			for pool := range spec.weights {
				on := func(effects []graph.Effect) bool {
					return slices.ContainsFunc(effects, func(e graph.Effect) bool { return e.Route != nil && e.Route.Name == route && e.Pool.Name == pool })
				}
				was, is := before.answers(route, pool), after.answers(route, pool)
				if (was && on(effects.Introduced) == is) || (is && (on(effects.Introduced) || on(effects.Standing) || on(effects.Mended) == was)) {
					t.Fatalf("seed %d, %s: %s answered through %s: %t, then %t\nbefore %+v\nafter  %+v\n%+v", seed, changed, route, pool, was, is, before, after, effects)
				}
				if was && !is {
					cut++
				} else if is && !was {
					mended++
				}
			}
		}
	}
	if t.Logf("%d paths were cut, and %d mended", cut, mended); cut == 0 || mended == 0 {
		t.Error("the changes were too tame to show anything")
	}
}
