package bench

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// strictPath deploys a model, and waits until its servers are guarded.
func (l *lab) strictPath() *fixture.Path {
	p := fixture.NewPath(l.Namespace)
	for _, object := range p.Objects() {
		l.Expect(fixture.CreateWithStatus(l.ctx, l.client, object)).To(Succeed())
	}
	l.AwaitFinalizer(p.Pool)
	l.Eventually(func() error { return l.client.Delete(l.ctx, p.Servers, client.DryRunAll) }).Should(MatchError(apierrors.IsForbidden, "Forbidden"))
	return p
}

// deletingUnrelated returns a request that deletes a Deployment and a ConfigMap that lie on no path.
func (l *lab) deletingUnrelated() func() {
	deployment, config := fixture.Deployment(l.Namespace, "web", "web", 80), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: "web"}}
	l.Create(deployment, config)
	return func() {
		l.Delete(deployment, client.DryRunAll)
		l.Delete(config, client.DryRunAll)
	}
}

func BenchmarkPathGuards(b *testing.B) {
	const (
		calls = `apiserver_admission_webhook_request_total\{.*name="path.poolwarden.dev"`
		reads = `apiserver_request_total\{.*resource="(httproutes|inferencepools|deployments|configmaps|services|rolebindings)".*verb="(GET|LIST)"`
		lists = `apiserver_request_total\{.*resource="(httproutes|inferencepools|deployments|pods)".*verb="LIST"`
	)
	inLab(b, func(l *lab) {
		pprof := l.newProfiler()
		defer l.operate("--default-protection=strict", pprof.flag()).Kill()
		p, peer, samples := l.strictPath(), l.nextDoor(), sized(300)
		defer l.admitAtOnce(names.PathWebhookConfiguration, "path.poolwarden.dev", peer.Namespace)()
		elsewhere, beside, atOnce := l.nextDoor().deletingUnrelated(), l.deletingUnrelated(), peer.deletingUnrelated()
		l.rest()
		for range *runs {
			before := l.apiServerCount(calls)
			l.Expect(before).NotTo(BeZero(), "the refusal above was a call")
			inTurn(sized(50), elsewhere)
			limit("Deleting a Deployment and a ConfigMap in a namespace with no path", l.apiServerCount(calls)-before, " webhook calls", atMost(0))
			before = l.apiServerCount(reads)
			stop := l.profile(pprof, "unrelated-delete")
			took := medians(samples, beside, atOnce)
			stop()
			limit("The same, unrelated, beside a pool", l.apiServerCount(reads)-before, " reads", atMost(0))
			compare("The same, unrelated, beside a pool, p50", took[0], "a webhook that admits at once", took[1], atMost(1.1))
		}

		have := 3 // The picker, the servers and "web" are there.
		for _, total := range []struct {
			n    int
			text string
		}{{10, "10"}, {max(10, sized(1000)), "1,000"}} {
			l.createEach(total.n-have, func(i int) client.Object { return fixture.Deployment(l.Namespace, name("web", have+i), "web", 80) })
			have = total.n
			l.rest()
			for range *runs {
				before := l.apiServerCount(lists)
				took := medians(samples, l.refusedDelete(p.Servers, client.DryRunAll), l.refusedDelete(p.Pool, client.DryRunAll))
				work := "A refused delete of a workload, with " + total.text + " in the namespace"
				limit(work, l.apiServerCount(lists)-before, " lists", atMost(0))
				compare(work+", p50", took[0], "a refused delete of a pool", took[1], atMost(2))
			}
		}
	})
}

// BenchmarkServing makes each change as soon as the last one shows, which is when status has longest to wait.
func BenchmarkServing(b *testing.B) {
	inLab(b, func(l *lab) {
		defer l.operate("--default-protection=strict").Kill()
		p := l.strictPath()
		ready := int32(1)
		for range *runs {
			var slowest time.Duration
			for range sized(10) {
				ready = 1 - ready
				slowest = max(slowest, timed(func() {
					l.UpdateStatus(p.Servers, func() { p.Servers.Status.ReadyReplicas = ready })
					l.AwaitCondition(p.Pool, v1alpha1.ConditionServing, []string{v1alpha1.ReasonNoReadyReplicas, v1alpha1.ReasonNoProblemFound}[ready])
				}))
			}
			limit("A workload changes until Serving follows, slowest of 10", slowest.Seconds(), seconds, atMost(2))
		}
	})
}
