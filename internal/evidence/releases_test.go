package evidence

import (
	"context"
	"errors"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// lateGraph is a cache that has got as far as the test says.
type lateGraph struct {
	graph.Memory

	versions map[*kinds.Kind]int
	blindTo  *kinds.Kind
}

func (g *lateGraph) Reached(kind *kinds.Kind, resourceVersion string) bool {
	version, err := strconv.Atoi(resourceVersion)
	return err == nil && g.versions[kind] >= version
}

func (g *lateGraph) Watching(kind *kinds.Kind) bool { return kind != g.blindTo }

func routeAt(version int, kind *kinds.Kind, namespace string, pool kinds.Ref) *kinds.Route {
	name := strconv.Itoa(version)
	return &kinds.Route{Object: kinds.Object{Ref: kind.Ref(namespace, name), ResourceVersion: name}, Backends: []kinds.Backend{{Ref: pool}}}
}

func TestWhenTheCacheMayRelease(t *testing.T) {
	pool := kinds.Object{Ref: kinds.PoolKind.Ref("models", "llama"), UID: "first", DeletedAt: new(metav1.Now())}
	grant := fixture.Grant("models", "grant", "tenant")
	grant.ResourceVersion = "30"
	var server graph.Memory
	server.Put(routeAt(9, kinds.HTTPRouteKind, "models", pool.Ref), routeAt(10, kinds.HTTPRouteKind, "tenant", pool.Ref),
		routeAt(20, kinds.GRPCRouteKind, "models", pool.Ref), kinds.GrantKind.Summarize(grant))

	type world struct {
		cache              lateGraph
		gathered, released kinds.Object
		gatherErr          error
		forgotten          bool
	}
	for name, tc := range map[string]struct {
		change    func(*world)
		fromCache bool
	}{
		"it has caught up with every kind":   {func(*world) {}, true},
		"it lacks the newest route":          {func(w *world) { w.cache.versions[kinds.HTTPRouteKind] = 9 }, false},
		"it lacks a route of another kind":   {func(w *world) { w.cache.versions[kinds.GRPCRouteKind], w.cache.versions[kinds.HTTPRouteKind] = 19, 99 }, false},
		"it lacks a grant":                   {func(w *world) { w.cache.versions[kinds.GrantKind] = 29 }, false},
		"it cannot watch a kind":             {func(w *world) { w.cache.blindTo = kinds.GrantKind }, false},
		"the pool is a new one of that name": {func(w *world) { w.released.UID = "second" }, false},
		"the pool had not been deleted":      {func(w *world) { w.gathered.DeletedAt = nil }, false},
		"the pool was orphaning":             {func(w *world) { w.gathered.Orphaning = true }, false},
		"the list failed":                    {func(w *world) { w.gatherErr = errors.New("etcd is away") }, false},
		"the list was forgotten":             {func(w *world) { w.forgotten = true }, false},
		"the target is a Service":            {func(w *world) { w.gathered.Kind, w.released.Kind = kinds.ServiceKind, kinds.ServiceKind }, false},
		"only a cached CRD says unused": {func(w *world) {
			w.cache.Put(routeAt(9, kinds.HTTPRouteKind, "models", pool.Ref), &kinds.Object{Ref: kinds.PoolKind.CRD(), DeletedAt: pool.DeletedAt})
		}, false},
		"only a cached namespace lifts a pin": {func(w *world) {
			w.released.Pin = new("")
			w.cache.Put(&kinds.Object{Ref: kinds.NamespaceKind.Ref("", "models"), DeletedAt: pool.DeletedAt})
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), &world{gathered: pool, released: pool}
			w.cache.versions = map[*kinds.Kind]int{kinds.HTTPRouteKind: 10, kinds.GRPCRouteKind: 20, kinds.GrantKind: 30}
			tc.change(w)
			asked := 0
			releases := NewReleases(&w.cache, func(_ context.Context, target kinds.Object) (graph.Usage, error) {
				asked++
				return graph.Users(&server, target), w.gatherErr
			})
			g.Expect(errors.Is(releases.Gather(t.Context(), w.gathered), w.gatherErr)).To(BeTrue())
			if w.forgotten {
				releases.Forget(pool.Ref)
			}
			asked, w.gatherErr = 0, nil
			g.Expect(releases.Users(t.Context(), w.released)).Error().NotTo(HaveOccurred())
			g.Expect(asked == 0).To(Equal(tc.fromCache), "whether the cache answered")
		})
	}
}

func TestAHeldPoolIsListedOnce(t *testing.T) {
	g, asked := NewWithT(t), 0
	releases := NewReleases(&lateGraph{}, func(context.Context, kinds.Object) (graph.Usage, error) {
		asked++
		return graph.Usage{}, nil
	})
	for range 3 {
		g.Expect(releases.Gather(t.Context(), kinds.Object{Ref: kinds.PoolKind.Ref("models", "llama"), DeletedAt: new(metav1.Now())})).To(Succeed())
	}
	g.Expect(asked).To(Equal(1))
}
