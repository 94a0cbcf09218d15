// Package envtest tests the controllers against a real control plane. The
// webhooks are off unless a test says otherwise, so the finalizer is the only guard.
package envtest

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	scenario.Main(m, controlplane.Options{Controllers: []string{"resourcequota"}}, func(ctx context.Context, c *controlplane.Cluster) (func() error, error) {
		cluster = c
		if err := c.Install(ctx); err != nil {
			return nil, err
		}
		return nil, c.Client.Create(ctx, fixture.Node())
	})
}

// operator is the operator under its own role, behind a proxy.
type operator struct {
	*controlplane.Operator
	*controlplane.Proxy
}

// operate runs the operator until the test ends. Top-level tests each have
// their own, and so do not run in parallel; their subtests may.
func operate(t *testing.T, args ...string) operator {
	t.Helper()
	return operateIn(t, cluster, cluster.StartOperator, append([]string{"--webhooks=false"}, args...)...)
}

func operateIn(t *testing.T, c *controlplane.Cluster, start func(context.Context, controlplane.OperatorOptions) (*controlplane.Operator, error), args ...string) operator {
	t.Helper()
	g := NewWithT(t)
	account, err := c.ServiceAccount(t.Context(), names.DefaultNamespace, names.ServiceAccount)
	g.Expect(err).NotTo(HaveOccurred())
	proxy, err := controlplane.NewProxy(account)
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(proxy.Close)
	// At this level the log has each decision and each reconcile, which awaitChecks and settle read.
	process, err := start(t.Context(), controlplane.OperatorOptions{Config: proxy.Config, Args: append([]string{"-v=5"}, args...)})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		g.Expect(process.Stop()).To(Succeed())
		g.Expect(process.Log()).NotTo(ContainSubstring("panic"))
	})
	return operator{process, proxy}
}

// hold makes the caches of some resources late, until release is called or the test ends.
func (o operator) hold(t *testing.T, resources ...string) (release func()) {
	t.Helper()
	release = o.HoldWatches(resources...)
	t.Cleanup(release)
	return release
}

// requests returns the operator's requests that match.
func (o operator) requests(match func(controlplane.Request) bool) []controlplane.Request {
	return slices.DeleteFunc(o.Requests(), func(r controlplane.Request) bool { return !match(r) })
}

// logged returns the lines of the operator's log that have every one of the phrases.
func (o operator) logged(phrases ...string) (lines []string) {
	for line := range strings.Lines(o.Log()) {
		if !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(line, phrase) }) {
			lines = append(lines, line)
		}
	}
	return lines
}

// awaitChecks waits until the operator has twice more set out to release the target, and kept it.
// It makes one decision about an object at a time, so the second began after this call.
func (o operator) awaitChecks(s *test, target client.Object) {
	s.T.Helper()
	kept := func() int {
		return len(o.logged(`msg="Keeping the finalizer"`, fmt.Sprintf(` %s/%s"`, target.GetNamespace(), target.GetName())))
	}
	s.Eventually(kept).Should(BeNumerically(">=", kept()+2))
}

var reconcileLog = regexp.MustCompile(`msg="?(Reconcil(?:ing|e successful|er error|e done, requeueing after (\S+)))"? (controller=\S+ object="[^"]+")`)

// busy returns the reconciles in a namespace that are under way, or will be repeated within a minute.
func (o operator) busy(namespace string) []string {
	reconciles := sets.New[string]()
	for _, line := range o.logged("Reconcil", " "+namespace+"/") {
		match := reconcileLog.FindStringSubmatch(line)
		if match == nil {
			return []string{"a line in an unknown form: " + line}
		}
		if wait, _ := time.ParseDuration(strings.Trim(match[2], `"`)); match[1] == "Reconcile successful" || wait > time.Minute {
			reconciles.Delete(match[3])
		} else {
			reconciles.Insert(match[3])
		}
	}
	return sets.List(reconciles)
}

// settle waits until the operator has done all that it will do in the test's namespace. That is so
// when a new pool has passed through every cache and queue, and meanwhile nothing there was written.
func (o operator) settle(s *test) {
	s.T.Helper()
	writes := func() int {
		return len(o.requests(func(r controlplane.Request) bool { return r.Namespace == s.Namespace && r.IsWrite() }))
	}
	s.Eventually(func() bool {
		s.Eventually(o.busy).WithArguments(s.Namespace).Should(BeEmpty())
		before := writes()
		newTest(s.T.(*testing.T)).passThroughEveryQueue()
		s.Eventually(o.busy).WithArguments(s.Namespace).Should(BeEmpty())
		return writes() == before
	}).Should(BeTrue(), "the operator keeps writing")
}

// test is a scenario with the steps that this package's tests share.
type test struct{ *scenario.Scenario }

func newTest(t *testing.T) *test {
	t.Helper()
	return &test{scenario.New(t, cluster)}
}

// inParallel runs a subtest beside its siblings, in a namespace of its own.
func inParallel(t *testing.T, name string, run func(s *test)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		run(newTest(t))
	})
}

// protectedPool creates the pool "llama" and its picker "epp", and waits for their finalizers.
func (s *test) protectedPool() (*inferencev1.InferencePool, *corev1.Service) {
	s.T.Helper()
	pool, picker := fixture.Pool(s.Namespace, "llama", "epp"), fixture.Service(s.Namespace, "epp")
	s.Create(picker, pool)
	s.AwaitFinalizer(pool, picker)
	return pool, picker
}

// route creates an HTTPRoute.
func (s *test) route(name string, targets ...metav1.Object) *gatewayv1.HTTPRoute {
	s.T.Helper()
	route := fixture.HTTPRoute(s.Namespace, name, targets...)
	s.Create(route)
	return route
}

// deleteHeld deletes objects, and waits until each is reported as held.
func (s *test) deleteHeld(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Delete(object)
	}
	for _, object := range objects {
		s.AwaitCondition(object, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
		s.expectHeld(object)
	}
}

func (s *test) expectHeld(object client.Object) {
	s.T.Helper()
	s.Expect(s.Refresh(object)).To(Succeed())
	s.Expect(object.GetDeletionTimestamp()).NotTo(BeNil())
	s.Expect(object.GetFinalizers()).To(ContainElement(v1alpha1.Finalizer))
}

func (s *test) awaitNoFinalizer(object client.Object) {
	s.T.Helper()
	s.Await(object, func(g Gomega) { g.Expect(object.GetFinalizers()).NotTo(ContainElement(v1alpha1.Finalizer)) })
}

// awaitStatus waits until the status of a pool's PoolUsage matches.
func (s *test) awaitStatus(pool client.Object, matchers ...OmegaMatcher) *v1alpha1.PoolUsage {
	s.T.Helper()
	poolUsage := scenario.PoolUsage(pool)
	s.Await(poolUsage, func(g Gomega) { g.Expect(poolUsage.Status).To(And(matchers...)) })
	return poolUsage
}

// passThroughEveryQueue waits until each controller has acted on a new pool.
func (s *test) passThroughEveryQueue() {
	s.T.Helper()
	pool, picker := s.protectedPool()
	s.Update(pool, annotate(pool, v1alpha1.ProtectionAnnotation, "hold"))
	s.route("chat", pool)
	s.AwaitCondition(picker, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	s.deleteHeld(pool)
	s.Await(pool, func(g Gomega) { g.Expect(pool.Status.Parents).NotTo(BeEmpty()) })
}

// startCache runs a cache of the cluster until the test ends.
func (s *test) startCache() (*kube.Server, *evidence.Cache) {
	s.T.Helper()
	server, err := kube.Connect(s.Cluster.Config)
	s.Expect(err).NotTo(HaveOccurred())
	cache := evidence.NewCache(server)
	var running sync.WaitGroup
	running.Go(func() { _ = cache.Start(s.T.Context()) })
	s.T.Cleanup(running.Wait)
	s.Expect(cache.WaitForSync(s.T.Context())).To(Succeed())
	return server, cache
}

func annotate(object client.Object, key, value string) func() {
	return func() { fixture.Annotated(object, key, value) }
}

func shadowOf(pool client.Object) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: pool.GetNamespace(), Name: v1alpha1.ShadowServiceName(pool.GetName())}}
}

func routeCount(n int) OmegaMatcher { return HaveField("ReferenceCount", BeEquivalentTo(n)) }
