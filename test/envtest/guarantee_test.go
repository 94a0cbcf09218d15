package envtest

import (
	"net/http"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestARouteThatTheCacheHasNotSeenHolds(t *testing.T) {
	o, s := operate(t), newTest(t)
	pool, picker := s.protectedPool()
	release := o.hold(t, "httproutes")
	route := s.route("chat", pool)
	s.Delete(pool)
	o.awaitChecks(s, pool)
	s.expectHeld(pool)

	s.Delete(route)
	release()
	s.AwaitGone(pool)
	s.awaitNoFinalizer(picker)
}

// The cache shows the last user that it knows going, while another is still on its way to it.
func TestAReleaseWaitsForEveryUserFromBeforeTheDelete(t *testing.T) {
	for name, late := range map[string]string{"a route of another kind": "grpcroutes", "a grant": "referencegrants"} {
		t.Run(name, func(t *testing.T) {
			o, s := operate(t), newTest(t)
			pool, _ := s.protectedPool()
			known := s.route("known", pool)
			tenant := s.NewNamespace().Name
			s.Create(fixture.HTTPRoute(tenant, "waiting", pool))
			s.awaitStatus(pool, routeCount(1))

			o.hold(t, late)
			if late == "grpcroutes" {
				s.Create(fixture.GRPCRoute(s.Namespace, "unseen", pool))
			} else {
				s.Create(fixture.Grant(s.Namespace, "unseen", tenant))
			}
			s.deleteHeld(pool)
			s.Delete(known)
			o.awaitChecks(s, pool)
			s.expectHeld(pool)
		})
	}
}

func TestAPoolThatTheCacheHasNotSeenKeepsItsPickerProtected(t *testing.T) {
	o, s := operate(t), newTest(t)
	_, picker := s.protectedPool()
	o.hold(t, "inferencepools")
	second := fixture.Pool(s.Namespace, "second", picker.Name)
	s.Create(second)
	s.route("chat", second)
	s.Delete(picker)
	o.awaitChecks(s, picker)
	s.expectHeld(picker)
}

func TestAStaleModeRemovesNoFinalizer(t *testing.T) {
	o, s := operate(t), newTest(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Update(namespace, annotate(namespace, v1alpha1.ProtectionAnnotation, "none"))
	pool := fixture.Annotated(fixture.Pool(s.Namespace, "llama", ""), v1alpha1.ProtectionAnnotation, "hold")
	probe := fixture.Pool(s.Namespace, "probe", "")
	s.Create(pool, probe)
	s.AwaitFinalizer(pool)
	s.awaitStatus(probe, HaveField("Mode", v1alpha1.ModeNone))

	o.hold(t, "namespaces")
	s.Update(namespace, annotate(namespace, v1alpha1.ProtectionAnnotation, "hold"))
	s.Update(pool, func() { pool.Annotations = nil })
	o.awaitChecks(s, pool)
	s.Expect(s.Refresh(pool)).To(Succeed())
	s.Expect(pool.Finalizers).To(ConsistOf(v1alpha1.Finalizer))
}

// onFirst runs step before the first request that matches goes on to the API server.
func (o operator) onFirst(match controlplane.Request, step func()) (done <-chan struct{}) {
	finished := make(chan struct{})
	var once sync.Once
	o.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call == match {
			once.Do(func() {
				defer close(finished)
				step()
			})
		}
		next.ServeHTTP(w, r)
	})
	return finished
}

func TestAPinThatArrivesDuringTheReleaseHolds(t *testing.T) {
	o, s := operate(t), newTest(t)
	pool, _ := s.protectedPool()
	pinned := pool.DeepCopy()
	done := o.onFirst(controlplane.Request{Verb: "patch", Resource: "inferencepools", Namespace: s.Namespace, Name: pool.Name}, func() {
		s.Update(pinned, annotate(pinned, v1alpha1.PinnedAnnotation, "just in time"))
	})
	s.Delete(pool)
	s.Eventually(done).Should(BeClosed())
	s.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
	s.expectHeld(pool)
}

func TestARouteMovesBetweenPoolsThatShareAPicker(t *testing.T) {
	t.Run("back and forth", func(t *testing.T) {
		operate(t)
		s := newTest(t)
		blue, picker := s.protectedPool()
		green := fixture.Pool(s.Namespace, "green", picker.Name)
		s.Create(green)
		route := s.route("chat", blue)
		s.deleteHeld(picker)
		for range 50 {
			s.Update(route, func() { route.Spec.Rules = fixture.Rules(blue) })
			s.Update(route, func() { route.Spec.Rules = fixture.Rules(green) })
		}
		s.Delete(blue)
		s.AwaitGone(blue)
		s.awaitStatus(green, routeCount(1))
		s.expectHeld(picker)
		s.Delete(route)
		s.AwaitGone(picker)
	})

	t.Run("while the route cache shows it on a pool that is gone", func(t *testing.T) {
		o, s := operate(t), newTest(t)
		blue, picker := s.protectedPool()
		green := fixture.Pool(s.Namespace, "green", picker.Name)
		s.Create(green)
		route := s.route("chat", blue)
		s.deleteHeld(picker)
		o.hold(t, "httproutes")
		s.Update(route, func() { route.Spec.Rules = fixture.Rules(green) })
		s.Update(blue, func() { blue.Spec.EndpointPickerRef = nil })
		o.awaitChecks(s, picker)
		s.expectHeld(picker)
	})

	t.Run("to a pool made between the reads of pools and routes", func(t *testing.T) {
		o, s := operate(t), newTest(t)
		blue, picker := s.protectedPool()
		o.hold(t, "httproutes")
		route := s.route("chat", blue)
		done := o.onFirst(controlplane.Request{Verb: "list", Resource: "httproutes", Namespace: s.Namespace}, func() {
			green := fixture.Pool(s.Namespace, "green", "epp")
			s.Create(green)
			s.Update(route, func() { route.Spec.Rules = fixture.Rules(green) })
		})
		s.Delete(picker)
		s.Eventually(done).Should(BeClosed())
		o.awaitChecks(s, picker)
		s.expectHeld(picker)
	})
}

func TestAReadErrorKeepsTheFinalizer(t *testing.T) {
	o, s := operate(t), newTest(t)
	pool, picker := s.protectedPool()
	o.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		// A 404 for a kind whose CRD exists is an error too.
		if call.Verb == "list" && call.Resource == "grpcroutes" {
			http.NotFound(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
	s.Delete(pool)
	s.Eventually(s.Events).WithArguments(pool, events.ReleaseFailed).Should(ContainElement(HaveField("Message", ContainSubstring("grpcroutes"))))
	s.expectHeld(pool)

	s.Update(picker, annotate(picker, v1alpha1.ProtectionAnnotation, "none"))
	s.awaitNoFinalizer(picker) // the way out needs no reads

	o.Intercept(nil)
	s.AwaitGone(pool)
}

func TestStatusThatCannotBeWrittenDelaysNothing(t *testing.T) {
	o, s := operate(t), newTest(t)
	o.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.Namespace == s.Namespace && (call.Verb == "create" || call.Subresource == "status") {
			http.Error(w, "no creates, no status", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	pool, picker := s.protectedPool()
	s.route("chat", pool)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Delete(namespace)
	s.AwaitGone(pool, picker, namespace)
}

func TestTheOperatorCatchesUpAfterDowntime(t *testing.T) {
	o, s := operate(t), newTest(t)
	held, picker := s.protectedPool()
	removed, recreated := fixture.Pool(s.Namespace, "removed", ""), fixture.Pool(s.Namespace, "recreated", "")
	s.Create(removed, recreated)
	route, other := s.route("chat", held), s.route("other", recreated)
	s.AwaitFinalizer(removed, recreated)
	s.awaitStatus(removed, HaveField("ShadowService", Not(BeEmpty())))
	s.deleteHeld(picker, held, recreated)
	s.Expect(o.Stop()).To(Succeed())

	s.Delete(route)
	s.Delete(other)
	s.Delete(removed)
	s.Update(removed, func() { removed.Finalizers = nil })
	s.Update(recreated, func() { recreated.Finalizers = nil })
	recreated = fixture.Pool(s.Namespace, "recreated", "")
	s.Create(recreated)
	s.expectHeld(held)

	operate(t)
	s.AwaitGone(held, picker, scenario.PoolUsage(held), scenario.PoolUsage(removed), shadowOf(removed))
	s.AwaitFinalizer(recreated)
	s.awaitStatus(recreated, HaveField("PoolUID", recreated.UID), routeCount(0))
	s.AwaitCondition(recreated, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonNotBlocked)
}

// No shadow Service is left to draw the operator's attention.
func TestAPoolUsageThatOutlivedItsPoolGoesAtTheNextStart(t *testing.T) {
	s := newTest(t)
	leftover := scenario.PoolUsage(fixture.Pool(s.Namespace, "removed", ""))
	s.Create(leftover)
	operate(t)
	s.AwaitGone(leftover)
}

func TestAPoolMadeAgainIsNotReleasedOnTheOldOnesEvidence(t *testing.T) {
	o, s := operate(t), newTest(t)
	pool, _ := s.protectedPool()
	known := s.route("known", pool)
	s.deleteHeld(pool)

	release := o.hold(t, "inferencepools")
	o.hold(t, "grpcroutes")
	s.Update(pool, func() { pool.Finalizers = nil })
	pool = fixture.Pool(s.Namespace, pool.Name, "")
	pool.Finalizers = []string{v1alpha1.Finalizer}
	s.Create(pool, fixture.GRPCRoute(s.Namespace, "unseen", pool))
	s.Delete(pool)
	s.Delete(known)
	o.awaitChecks(s, pool)
	release()
	o.awaitChecks(s, pool)
	s.expectHeld(pool)
}
