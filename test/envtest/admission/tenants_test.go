package admission

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// unusedPools creates some pools, and waits for their finalizers.
func (s *story) unusedPools(prefix string, count int) (pools []client.Object) {
	s.T.Helper()
	for i := range count {
		pools = append(pools, fixture.Pool(s.Namespace, fmt.Sprint(prefix, i), ""))
	}
	s.Create(pools...)
	s.AwaitFinalizer(pools...)
	return pools
}

func (s *story) deleteEveryPool() {
	s.T.Helper()
	s.Expect(cluster.Client.DeleteAllOf(s.T.Context(), &inferencev1.InferencePool{}, client.InNamespace(s.Namespace))).To(Succeed())
}

func TestOneTenantCostsTheOthersLittle(t *testing.T) {
	s := alone(t)
	t.Cleanup(func() {
		s.Expect(cluster.Client.Delete(context.WithoutCancel(t.Context()), s.namespace())).To(Succeed())
	})
	for i := range 100 {
		grant := fixture.Grant(s.Namespace, fmt.Sprint("grant-", i), "")
		grant.Spec.From = slices.Repeat(grant.Spec.From, 16)
		for j := range grant.Spec.From {
			grant.Spec.From[j].Namespace = gatewayv1.Namespace(fmt.Sprintf("team-%d-%d", i, j))
		}
		s.Create(grant)
	}
	proxy := s.proxy()
	s.serve(controlplane.OperatorOptions{Config: proxy.Config})
	// during returns the operator's reads, but for its Lease and its certificate.
	during := func(step func()) []controlplane.Request {
		before := len(proxy.Requests())
		step()
		return slices.DeleteFunc(proxy.Requests()[before:], func(r controlplane.Request) bool {
			return (r.Verb != "get" && r.Verb != "list") || r.Resource == "leases" || r.Resource == "secrets"
		})
	}

	t.Log("a pool that is granted to 1,600 namespaces goes after a few reads")
	pool := s.unusedPools("granted", 1)[0]
	s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse)
	reads := during(func() {
		s.silent(s.alice.delete(pool))
		s.AwaitGone(pool)
	})
	t.Logf("%d reads", len(reads))
	s.Expect(len(reads)).To(BeNumerically("<=", 30), "%v", reads)

	t.Log("none waits on no list, to drop the finalizers or to delete")
	pools := s.unusedPools("unprotected", 5)
	s.Expect(during(func() {
		s.setMode(v1alpha1.ModeNone, s.namespace())
		for _, pool := range pools {
			s.Await(pool, func(g Gomega) { g.Expect(pool.GetFinalizers()).To(BeEmpty()) })
		}
		s.deleteEveryPool()
	})).NotTo(ContainElement(HaveField("Verb", "list")))

	t.Log("a neighbour is protected while every worker that releases is stuck")
	s.setMode(v1alpha1.ModeHold, s.namespace())
	pools = s.unusedPools("stuck", 40)
	stalled := make(chan struct{})
	resume := sync.OnceFunc(func() { close(stalled) })
	defer resume()
	var waiting atomic.Int64
	proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.Namespace == s.Namespace && call.Verb == "patch" && call.Resource == "inferencepools" && call.Subresource == "" {
			waiting.Add(1)
			<-stalled
		}
		next.ServeHTTP(w, r)
	})
	s.setMode(v1alpha1.ModeNone, s.namespace())
	const workers = 32
	s.Eventually(waiting.Load).Should(BeEquivalentTo(workers))
	neighbour := newStory(t)
	neighbour.refused(neighbour.alice.delete(neighbour.deploy(neighbour.newModel()).service), "is in use")
	s.Expect(waiting.Load()).To(BeEquivalentTo(workers), "no release has timed out meanwhile")
	resume()
	s.deleteEveryPool()
	s.AwaitGone(pools...)
}
