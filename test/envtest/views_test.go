package envtest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func oneOf[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

// randomObject draws a pool, a route or a grant. There are few names, so that they meet.
func randomObject(random *rand.Rand, home string, tenants []string) client.Object {
	pool := fixture.Pool(home, oneOf(random, "blue", "green"), oneOf(random, "", "epp", "epp", "other"))
	backend := oneOf[metav1.Object](random, pool, pool, pool, fixture.Service(home, "epp"))
	namespace, name := oneOf(random, home, oneOf(random, tenants...)), oneOf(random, "a", "b")
	switch random.IntN(4) {
	case 0:
		return fixture.Annotated(pool, oneOf(random, "a", "b", "c", v1alpha1.PinnedAnnotation, v1alpha1.ExportAnnotation), "")
	case 1:
		route := fixture.HTTPRoute(namespace, name, backend)
		route.Spec.Rules[0].BackendRefs[0].Weight = new(random.Int32N(2))
		return route
	case 2:
		return fixture.GRPCRoute(namespace, name, backend)
	default:
		grant := fixture.Grant(home, name, home)
		for range random.IntN(2 * len(tenants)) {
			grant.Spec.From = append(grant.Spec.From, gatewayv1.ReferenceGrantFrom{
				Group: gatewayv1.GroupName, Kind: oneOf[gatewayv1.Kind](random, "HTTPRoute", "GRPCRoute"), Namespace: gatewayv1.Namespace(oneOf(random, tenants...)),
			})
		}
		grant.Spec.To[0] = oneOf(random, grant.Spec.To[0], gatewayv1.ReferenceGrantTo{Kind: "Service"})
		grant.Spec.To[0].Name = oneOf(random, nil, nil, new(gatewayv1.ObjectName(backend.GetName())))
		return grant
	}
}

func describeUsers(u graph.Usage) (users []string) {
	for _, user := range u.Routes {
		users = append(users, fmt.Sprint(user, " via ", user.Via, " at ", user.ResourceVersion))
	}
	for _, pool := range append(u.Pinned, u.Exported...) {
		users = append(users, pool.String())
	}
	return users
}

func TestTheCachedAndTheLiveViewGiveTheSameUsers(t *testing.T) {
	s, seed := newTest(t), rand.Uint64() //nolint:gosec // test data
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // test data
	var tenants []string
	for range 6 { // More than a View lists one by one.
		tenants = append(tenants, s.NewNamespace().Name)
	}
	server, cache := s.startCache()
	live, inUse := evidence.NewLive(server, cache), map[bool]int{}

	for range 40 {
		for range 4 {
			object := randomObject(random, s.Namespace, tenants)
			s.Expect(client.IgnoreNotFound(cluster.Client.Delete(t.Context(), object))).To(Succeed())
			if random.IntN(3) > 0 {
				s.Create(object)
			}
		}
		s.Eventually(func(g Gomega) {
			for _, ref := range append(graph.PoolsIn(cache, s.Namespace), kinds.ServiceKind.Ref(s.Namespace, "epp")) {
				target := graph.Meta(cache, ref)
				target.Ref = ref
				u, err := live.Users(t.Context(), target)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(describeUsers(graph.Users(cache, target))).To(Equal(describeUsers(u)), ref.String())
				inUse[u.InUse()]++
			}
		}).Should(Succeed())
	}
	s.Expect(inUse).To(HaveKey(true))
}
