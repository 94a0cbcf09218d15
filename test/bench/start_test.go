package bench

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/internal/status"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// timeAdoption returns how long it takes until each of n pools and pickers has its finalizer and its status.
func (l *lab) timeAdoption(n int, adopt func()) time.Duration {
	pools, services, usages := l.watch(&inferencev1.InferencePoolList{}), l.watch(&corev1.ServiceList{}), l.watch(&v1alpha1.PoolUsageList{})
	var done sync.WaitGroup
	awaitAll := func(changes watch.Interface, match func(watch.Event) bool) {
		done.Go(func() {
			defer changes.Stop()
			l.await(changes, n, match)
		})
	}
	awaitAll(pools, func(e watch.Event) bool { return len(e.Object.(*inferencev1.InferencePool).Finalizers) > 0 })
	awaitAll(usages, func(e watch.Event) bool { return e.Object.(*v1alpha1.PoolUsage).Status.ShadowService != "" })
	awaitAll(services, func(e watch.Event) bool {
		service := e.Object.(*corev1.Service)
		return len(service.Finalizers) > 0 && len(service.Status.Conditions) > 0
	})
	return timed(func() {
		adopt()
		done.Wait()
	})
}

// started is an operator that has adopted every pool.
type started struct {
	*controlplane.Operator

	pprof profiler
	took  time.Duration
}

func (l *lab) firstStart(pools int) started {
	_, err := controlplane.Build(l.ctx, "poolwarden")
	l.Expect(err).NotTo(HaveOccurred())
	port, err := controlplane.FreePort(l.ctx)
	l.Expect(err).NotTo(HaveOccurred())
	l.Expect(l.Cluster.InstallWebhooks(l.ctx, port)).To(Succeed())
	l.rest()
	const writes = `apiserver_request_total\{.*resource="(inferencepools|poolusages|services)".*verb="(APPLY|PATCH|POST|PUT)"`
	s, before := started{pprof: l.newProfiler()}, l.apiServerCount(writes)
	stop := l.profile(s.pprof, name("first-start", pools))
	s.took = l.timeAdoption(pools, func() {
		s.Operator, err = l.Cluster.LaunchOperator(l.ctx, controlplane.OperatorOptions{WebhookPort: port, Args: []string{s.pprof.flag()}})
		l.Expect(err).NotTo(HaveOccurred())
	})
	l.T.Logf("The first start on %d pools took %s, with %s of the operator's CPU time and %.2f writes for each pool.",
		pools, s.took.Round(time.Millisecond), l.cpuTime(s.Process), (l.apiServerCount(writes)-before)/float64(pools))
	stop()
	return s
}

// adoptByHand makes the operator's writes for one pool, but for the Events, knowing beforehand what they are.
func (l *lab) adoptByHand(pool *inferencev1.InferencePool, picker *corev1.Service) error {
	summary, poolUsage := kinds.PoolOf(pool), scenario.PoolUsage(pool)
	u := graph.Usage{Target: summary.Object}
	for i := range routesPerPool {
		u.Routes = append(u.Routes, graph.User{Route: fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, fixture.HTTPRoute(pool.Namespace, name("route", i)))})
	}
	conditions := v1alpha1.MergeConditions(nil, policy.Policy{}.Conditions(u, nil, time.Now())...)
	service := kinds.ServiceOf(picker)
	service.ResourceVersion = "" // two writes, and no read between them
	if err := errors.Join(
		kube.WriteMetadata(l.ctx, l.client, summary.Object, kinds.ManagedMetadata{Finalizer: true}),
		kube.WriteMetadata(l.ctx, l.client, service.Object, kinds.ManagedMetadata{Finalizer: true, Role: v1alpha1.RolePicker}),
		kube.WriteServiceConditions(l.ctx, l.client, service, conditions),
		l.client.Create(l.ctx, poolUsage),
	); err != nil {
		return err
	}
	var known graph.Memory
	known.Put(summary, service)
	poolUsage.Status = status.PoolUsage(&known, status.Facts{
		Pool: summary, Usage: u, Endpoints: &v1alpha1.EndpointCounts{}, Shadow: status.Shadow(summary, nil),
		Health: new(health.State).Facts(),
	}, nil)
	return errors.Join(l.client.Create(l.ctx, shadow.Desired(summary, poolUsage.UID)), l.client.Status().Update(l.ctx, poolUsage))
}

// writesAcrossRestart starts another operator behind a proxy, and counts its writes in half a minute.
func (l *lab) writesAcrossRestart(webhookPort int) int {
	account, err := l.Cluster.ServiceAccount(l.ctx, names.DefaultNamespace, names.ServiceAccount)
	l.Expect(err).NotTo(HaveOccurred())
	proxy, err := controlplane.NewProxy(account)
	l.Expect(err).NotTo(HaveOccurred())
	defer proxy.Close()
	operator, err := l.Cluster.StartOperator(l.ctx, controlplane.OperatorOptions{Config: proxy.Config, WebhookPort: webhookPort})
	l.Expect(err).NotTo(HaveOccurred())
	defer operator.Kill()
	time.Sleep(30 * time.Second)
	l.Expect(operator.Log()).To(ContainSubstring("acquired lease"))
	return len(slices.DeleteFunc(proxy.Requests(), func(r controlplane.Request) bool { return !r.IsWrite() || r.Resource == "leases" }))
}

// measureMemory fills in the rest of a fleet's serving paths.
func (f fleet) measureMemory(operator started) {
	f.addEndpoints()
	f.rest()
	limit("Memory with those and 10,000 endpoints, peak RSS", f.mebibytes(operator.Process, "VmHWM"), mebibytes, atMost(100))
	stop := f.profile(operator.pprof, "workloads")
	f.addWorkloads(func(workload client.Object) error { return fixture.CreateWithStatus(f.ctx, f.client, workload) })
	f.rest()
	limit("Memory with 2,000 workloads as well, peak RSS", f.mebibytes(operator.Process, "VmHWM"), mebibytes, atMost(110))
	limit("Of that, the program's own file, which the kernel can reclaim", f.mebibytes(operator.Process, "RssFile"), mebibytes, noTarget)
	stop()
}

// floor returns the time that a client takes to adopt n new pools. It reads no routes, so they have none of their own.
func (l *lab) floor(n int) time.Duration {
	f := l.newFleet(n)
	l.rest()
	return l.timeAdoption(n, func() { l.each(n, func(i int) error { return l.adoptByHand(f.pools[i], f.pickers[i]) }) })
}

func BenchmarkFirstStart(b *testing.B) {
	const work = "First start on 1,000 pools and 5,000 routes"
	start := func(pools int, then func(fleet, started)) {
		inLab(b, func(l *lab) {
			l.skipRouteValidation()
			f := l.newFleet(pools).addRoutes()
			operator := l.firstStart(pools)
			defer operator.Kill()
			then(f, operator)
		})
	}
	for run := range *runs {
		var tenth time.Duration
		start(sized(100), func(_ fleet, operator started) { tenth = operator.took })
		start(sized(1000), func(f fleet, operator started) {
			compare(work, operator.took, "itself with a tenth", tenth, atMost(12))
			f.measureMemory(operator)
			f.Expect(operator.Stop()).To(Succeed())
			if run == 0 { // This is a count, and does not vary.
				limit("Writes across a restart and 30 s at rest, but for the Lease", float64(f.writesAcrossRestart(operator.WebhookPort)), " writes", atMost(0))
			}
			f.Expect(f.Cluster.RemoveWebhooks(f.ctx)).To(Succeed())
			compare(work, operator.took, "the floor", f.floor(len(f.pools)), atMost(1.5))
		})
	}
}
