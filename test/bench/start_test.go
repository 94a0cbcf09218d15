package bench

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// fleet is pools with a picker and five routes each.
type fleet struct {
	pools   []*inferencev1.InferencePool
	pickers []*corev1.Service
}

func (l *lab) createFleet(n int) fleet {
	f := fleet{make([]*inferencev1.InferencePool, n), make([]*corev1.Service, n)}
	l.each(n, func(i int) error {
		f.pools[i], f.pickers[i] = fixture.Pool(l.Namespace, name("pool", i), name("epp", i)), fixture.Service(l.Namespace, name("epp", i))
		return errors.Join(l.client.Create(l.ctx, f.pickers[i]), l.client.Create(l.ctx, f.pools[i]))
	})
	l.createEach(5*n, func(i int) client.Object { return fixture.HTTPRoute(l.Namespace, name("route", i), f.pools[i%n]) })
	l.rest()
	return f
}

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

func (l *lab) firstStart(n int) (operator *controlplane.Operator, took time.Duration) {
	_, err := controlplane.Build(l.ctx, "poolwarden")
	l.Expect(err).NotTo(HaveOccurred())
	port, err := controlplane.FreePort(l.ctx)
	l.Expect(err).NotTo(HaveOccurred())
	l.Expect(l.Cluster.InstallWebhooks(l.ctx, port)).To(Succeed())
	took = l.timeAdoption(n, func() {
		operator, err = l.Cluster.LaunchOperator(l.ctx, controlplane.OperatorOptions{WebhookPort: port})
		l.Expect(err).NotTo(HaveOccurred())
	})
	return operator, took
}

// adoptByHand makes the operator's writes for one pool, but for the Events, knowing beforehand what they are.
func (l *lab) adoptByHand(pool *inferencev1.InferencePool, picker *corev1.Service) error {
	summary, poolUsage := kinds.PoolOf(pool), scenario.PoolUsage(pool)
	u := graph.Usage{Target: summary.Object}
	for i := range 5 {
		u.Routes = append(u.Routes, graph.User{Route: fixture.Summary[*kinds.Route](kinds.HTTPRouteKind, fixture.HTTPRoute(l.Namespace, name("route", i)))})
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

// addEndpoints gives each pool a slice of ten, as the EndpointSlice controller would for ten Pods.
func (l *lab) addEndpoints(f fleet) {
	changes := l.watch(&v1alpha1.PoolUsageList{})
	defer changes.Stop()
	var counted sync.WaitGroup // the API server ends a watch that is not read
	defer counted.Wait()
	counted.Go(func() {
		l.await(changes, len(f.pools), func(e watch.Event) bool { return e.Object.(*v1alpha1.PoolUsage).Status.Endpoints.Ready == 10 })
	})
	l.createEach(len(f.pools), func(i int) client.Object {
		service := shadow.Desired(kinds.PoolOf(f.pools[i]), "")
		service.Labels[discoveryv1.LabelServiceName] = service.Name
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Namespace: l.Namespace, Name: name("slice", i), Labels: service.Labels},
			AddressType: discoveryv1.AddressTypeIPv4,
			Ports:       []discoveryv1.EndpointPort{{Name: &service.Spec.Ports[0].Name, Port: &service.Spec.Ports[0].Port}},
		}
		for pod := i * 10; pod < i*10+10; pod++ {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
				Addresses: []string{address(pod)}, NodeName: new(fixture.NodeName), Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
				TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: l.Namespace, Name: name("model-server", pod)},
			})
		}
		return slice
	})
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

func BenchmarkFirstStart(b *testing.B) {
	const work = "First start on 1,000 pools and 5,000 routes"
	var byHand, tenth time.Duration
	inLab(b, func(l *lab) {
		f := l.createFleet(1000)
		byHand = l.timeAdoption(1000, func() { l.each(1000, func(i int) error { return l.adoptByHand(f.pools[i], f.pickers[i]) }) })
	})
	inLab(b, func(l *lab) {
		l.createFleet(100)
		var operator *controlplane.Operator
		operator, tenth = l.firstStart(100)
		operator.Kill()
	})
	inLab(b, func(l *lab) {
		f := l.createFleet(1000)
		operator, took := l.firstStart(1000)
		defer operator.Kill()
		compare(work, took, "the floor", byHand, 1.5)
		compare(work, took, "itself with a tenth", tenth, 12)

		l.addEndpoints(f)
		l.rest()
		limit("Memory with those and 10,000 endpoints, peak RSS", l.mebibytes(operator.Process, "VmHWM"), "MiB", "", 100)
		l.each(2*len(f.pools), func(i int) error {
			app, port := name("pool", i/2), int32(fixture.TargetPort)
			if i%2 == 1 {
				app, port = name("epp", i/2), fixture.PickerPort
			}
			return fixture.CreateWithStatus(l.ctx, l.client, fixture.Deployment(l.Namespace, app, app, port))
		})
		l.rest()
		limit("Memory with 2,000 workloads as well, peak RSS", l.mebibytes(operator.Process, "VmHWM"), "MiB", "", 110)
		b.Logf("RSS is now %.1f MiB, of which %.1f MiB is the program's own file", l.mebibytes(operator.Process, "VmRSS"), l.mebibytes(operator.Process, "RssFile"))
		l.Expect(operator.Stop()).To(Succeed())
		limit("Writes across a restart and 30 s at rest, but for the Lease", float64(l.writesAcrossRestart(operator.WebhookPort)), "writes", "", 0)
	})
}
