package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// usedPool creates a pool, its picker Service and a route, and waits for the finalizer.
func (l *lab) usedPool(poolName string) *inferencev1.InferencePool {
	picker := fixture.Service(l.Namespace, poolName+"-epp")
	pool := fixture.Pool(l.Namespace, poolName, picker.Name)
	l.Create(picker, pool, fixture.HTTPRoute(l.Namespace, poolName, pool))
	l.AwaitFinalizer(pool, picker)
	return pool
}

// addingRoutes returns a request that adds a route to a new pool.
func (l *lab) addingRoutes(poolName string) func() {
	pool, routes := l.usedPool(poolName), 0
	return func() {
		routes++
		l.Create(fixture.HTTPRoute(l.Namespace, name(poolName, routes), pool))
	}
}

// dryDelete returns a request that passes through admission as a real delete does, and leaves the object for the next.
func (l *lab) dryDelete(object client.Object) func() {
	return func() { l.Delete(object, client.DryRunAll) }
}

func (l *lab) refusedDelete(object client.Object, options ...client.DeleteOption) func() {
	return func() {
		l.Expect(l.client.Delete(l.ctx, object, options...)).To(MatchError(apierrors.IsForbidden, "Forbidden"))
	}
}

// BenchmarkAdmission gives each contestant a namespace. The operator follows all three, so that its work after a request is the same.
func BenchmarkAdmission(b *testing.B) {
	inLab(b, func(l *lab) {
		pprof := l.newProfiler()
		defer l.operate(pprof.flag()).Kill()
		peer, bare := l.nextDoor(), l.nextDoor()
		l.exemptFromWebhooks(peer.Namespace, bare.Namespace)
		defer l.admitAtOnce(names.WebhookConfiguration, "route-references.poolwarden.dev", peer.Namespace)()
		guarded, unguarded := l.usedPool("llama"), bare.usedPool("llama")
		for run := range *runs {
			busy := name("busy", run)
			requests := []func(){l.addingRoutes(busy), peer.addingRoutes(busy), bare.addingRoutes(busy)}
			l.rest()
			stop := l.profile(pprof, "route-create")
			took := inTurn(sized(1000), requests...)
			stop()
			for _, p := range []int{50, 99} {
				work := fmt.Sprint("Creating a route that names a pool, p", p)
				compare(work, percentile(took[0], p), "a webhook that admits at once", percentile(took[1], p), atMost(1.1))
				compare(work, percentile(took[0], p), "no webhook", percentile(took[2], p), noTarget)
			}
			l.rest()
			stop = l.profile(pprof, "refused-delete")
			p50 := medians(sized(400), l.refusedDelete(guarded), l.dryDelete(unguarded))
			stop()
			compare("A refused delete, p50", p50[0], "a dry run, no webhook", p50[1], atMost(2))
		}
	})
}

// keepWriting moves etcd's revision on, as any real cluster does. Only then does a consistent list wait for the watch cache.
func (l *lab) keepWriting() (stop func()) {
	clock := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: "clock"}}
	l.Create(clock)
	ctx, cancel := context.WithCancel(l.ctx)
	var writing sync.WaitGroup
	writing.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			clock.Data = map[string]string{"now": time.Now().String()}
			if err := l.client.Update(l.ctx, clock); err != nil {
				l.T.Error(err)
			}
		}, 5*time.Millisecond)
	})
	return func() {
		cancel()
		writing.Wait()
	}
}

// BenchmarkAdmittedDelete sends each sort of request back to back, which is when a list has longest to wait.
func BenchmarkAdmittedDelete(b *testing.B) {
	inLab(b, func(l *lab) {
		defer l.operate().Kill()
		l.usedPool("neighbour") // A route to any pool in the namespace makes the check of a Service read the pools twice.
		picker, pool := fixture.Service(l.Namespace, "epp"), fixture.Pool(l.Namespace, "unused", "epp")
		l.Create(picker, pool)
		l.AwaitFinalizer(pool, picker)
		l.rest()
		defer l.keepWriting()()
		p50 := func(request func()) time.Duration {
			took := make([]time.Duration, sized(20))
			for i := range took {
				// The other writer may not have got in since the last request.
				l.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, GenerateName: "tick-"}})
				took[i] = timed(request)
			}
			return percentile(took, 50)
		}
		for range *runs {
			list := p50(func() {
				l.Expect(l.client.List(l.ctx, &gatewayv1.HTTPRouteList{}, client.InNamespace(l.Namespace))).To(Succeed())
			})
			compare("An admitted delete of an unused pool, p50", p50(l.dryDelete(pool)), "one consistent list", list, atMost(1.2))
			compare("An admitted delete of its picker Service, p50", p50(l.dryDelete(picker)), "one consistent list", list, atMost(2.2))
		}
	})
}
