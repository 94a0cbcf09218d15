package evidence

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// scriptedCluster answers lists from a graph, and every get with 404.
type scriptedCluster struct {
	*Live

	mu      sync.Mutex
	objects graph.Memory
	lists   []graph.Source
	gets    int
	// beforeList may change the objects, or fail the list.
	beforeList func(graph.Source) error
}

func newScriptedCluster(t *testing.T) *scriptedCluster {
	t.Helper()
	c := &scriptedCluster{beforeList: func(graph.Source) error { return nil }}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.gets++
		http.NotFound(w, r)
	}))
	t.Cleanup(api.Close)
	server, err := kube.Connect(&rest.Config{Host: api.URL, QPS: -1})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	c.Live = NewLive(server, nil)
	c.Live.lists.read = func(_ context.Context, source graph.Source) ([]kinds.Node, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lists = append(c.lists, source)
		if err := c.beforeList(source); err != nil {
			return nil, err
		}
		return c.objects.List(source), nil
	}
	return c
}

func (c *scriptedCluster) listsOf(kind *kinds.Kind) (namespaces []string) {
	for _, source := range c.lists {
		if source.Kind == kind {
			namespaces = append(namespaces, source.Namespace)
		}
	}
	return namespaces
}

// grantTenants opens the pools of the namespace models to some others.
func (c *scriptedCluster) grantTenants(n int) {
	for i := range n {
		tenant := fmt.Sprint("tenant-", i)
		c.objects.Put(kinds.GrantKind.Summarize(fixture.Grant("models", tenant, tenant)))
	}
}

var (
	llama     = kinds.PoolOf(fixture.Pool("models", "llama", "epp"))
	epp       = kinds.ServiceOf(fixture.Service("models", "epp"))
	forbidden = apierrors.NewForbidden(kinds.HTTPRouteKind.Resource().GroupResource(), "", errors.New("no such right"))
)

func TestAViewReadsWhatAnAnswerLeadsTo(t *testing.T) {
	for tenants, want := range map[int][]string{0: {"models"}, 2: {"models", "tenant-0", "tenant-1"}, maxLists + 1: {"models", ""}} {
		g, c := NewWithT(t), newScriptedCluster(t)
		c.grantTenants(tenants)
		c.objects.Put(routeAt(1, kinds.HTTPRouteKind, "tenant-0", llama.Ref))
		g.Expect(c.Users(t.Context(), llama.Object)).To(HaveField("Routes", HaveLen(min(tenants, 1))))
		g.Expect(c.listsOf(kinds.HTTPRouteKind)).To(ConsistOf(want))
		g.Expect(c.listsOf(kinds.GrantKind)).To(ConsistOf("models"))
	}
}

func TestAViewListsInPlaceOfManyGets(t *testing.T) {
	for pools, want := range map[int][2]int{maxGets: {maxGets, 0}, maxGets + 1: {0, 1}} {
		g, c := NewWithT(t), newScriptedCluster(t)
		view := c.View()
		g.Expect(view.Ask(t.Context(), func() {
			for i := range pools {
				graph.Meta(view, kinds.PoolKind.Ref("models", fmt.Sprint(i)))
			}
		})).To(Succeed())
		g.Expect([2]int{c.gets, len(c.lists)}).To(Equal(want), "gets and lists")
	}
}

func TestAFailedReadIsAGapAndIsNotRepeated(t *testing.T) {
	for failure, mayPass := range map[error]bool{forbidden: false, errors.New("etcd is away"): true} {
		g, c := NewWithT(t), newScriptedCluster(t)
		c.beforeList = func(source graph.Source) error {
			if source.Kind == kinds.HTTPRouteKind {
				return failure
			}
			return nil
		}
		view := c.View()
		err := view.Ask(t.Context(), func() { graph.Users(view, llama.Object) })
		g.Expect(err != nil).To(Equal(mayPass))
		g.Expect(view.Gaps()).To(ConsistOf(HaveField("Source", Equal(graph.Source{Kind: kinds.HTTPRouteKind, Namespace: "models"}))))
		g.Expect(c.listsOf(kinds.HTTPRouteKind)).To(HaveLen(1))
		_, err = c.Users(t.Context(), llama.Object)
		g.Expect(err).To(MatchError(failure))
	}
}

func TestAPersonWhoMayNotListTheClusterReadsNamespaces(t *testing.T) {
	g, c := NewWithT(t), newScriptedCluster(t)
	c.grantTenants(maxLists + 1)
	c.objects.Put(routeAt(1, kinds.HTTPRouteKind, "tenant-3", llama.Ref))
	c.beforeList = func(source graph.Source) error {
		if source.Namespace == "" {
			return forbidden
		}
		return nil
	}
	g.Expect(c.Users(t.Context(), llama.Object)).To(HaveField("Routes", HaveLen(1)))
}

// Before every list, the route moves to a new pool of the same picker.
func TestAPickersRouteIsSeenWhereverItMoves(t *testing.T) {
	g, c := NewWithT(t), newScriptedCluster(t)
	moves := 0
	move := func() {
		moves++
		pool := kinds.PoolOf(fixture.Pool("models", fmt.Sprint("pool-", moves), "epp"))
		c.objects.Put(pool, routeAt(1, kinds.HTTPRouteKind, "models", pool.Ref))
	}
	move()
	c.beforeList = func(graph.Source) error {
		move()
		// These grants come after the routes were read, and are enough to widen a further list to the whole cluster.
		if len(c.listsOf(kinds.PoolKind)) > 1 || len(c.listsOf(kinds.GrantKind)) > 1 {
			c.grantTenants(maxLists + 1)
		}
		return nil
	}
	g.Expect(c.Users(t.Context(), epp.Object)).To(HaveField("Routes", HaveLen(1)))
	firstRoutes := slices.IndexFunc(c.lists, func(source graph.Source) bool { return source.Kind.Referrer != nil })
	g.Expect(c.lists[:firstRoutes]).To(ContainElement(HaveField("Kind", BeIdenticalTo(kinds.PoolKind))), "pools are read before routes too")
}
