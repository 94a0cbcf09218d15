package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestFinalizer(t *testing.T) {
	operate(t)

	inParallel(t, "what is not in use deletes at once, and leaves nothing", func(s *test) {
		pool, picker := s.protectedPool()
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
		s.Kubectl("delete", "service/epp", "inferencepool/llama")
		s.AwaitGone(pool, picker, scenario.PoolUsage(pool), shadowOf(pool))
	})

	inParallel(t, "a Service that no pool names any more is as it was", func(s *test) {
		pool, picker := fixture.Pool(s.Namespace, "llama", "epp"), fixture.Service(s.Namespace, "epp")
		picker.Finalizers, picker.Labels = []string{"example.com/first"}, map[string]string{"team": "models"}
		s.Create(picker)
		theirs := metav1.Condition{Type: "LoadBalancerReady", Status: metav1.ConditionTrue, Reason: "Done", LastTransitionTime: metav1.Now().Rfc3339Copy()}
		s.UpdateStatus(picker, func() { picker.Status.Conditions = []metav1.Condition{theirs} })
		before := picker.DeepCopy()

		s.Create(pool)
		s.AwaitCondition(picker, v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse)
		s.AwaitFinalizer(picker)
		s.Expect(picker.Labels).To(HaveKeyWithValue(v1alpha1.RoleLabel, v1alpha1.RolePicker))
		s.Expect(picker.Status.Conditions).To(HaveLen(3))

		s.Update(pool, func() { pool.Spec.EndpointPickerRef.Name = "next" })
		s.Await(picker, func(g Gomega) {
			before.ResourceVersion, before.ManagedFields = picker.ResourceVersion, picker.ManagedFields
			g.Expect(picker).To(BeComparableTo(before))
		})
	})

	inParallel(t, "other finalizers outlast a release", func(s *test) {
		pool, _ := s.protectedPool()
		s.Update(pool, func() { pool.Finalizers = []string{"example.com/first", v1alpha1.Finalizer, "example.com/last"} })
		route := s.route("chat", pool)
		s.deleteHeld(pool)
		s.Delete(route)
		s.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonNotBlocked)
		s.Await(pool, func(g Gomega) {
			g.Expect(pool.Finalizers).To(Equal([]string{"example.com/first", "example.com/last"}))
			g.Expect(pool.Status.Parents).To(BeEmpty())
		})
	})

	inParallel(t, "the mode comes from the object, else its namespace", func(s *test) {
		pool, picker := s.protectedPool()
		s.route("chat", pool)
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
		s.Update(namespace, annotate(namespace, v1alpha1.ProtectionAnnotation, " None "))
		s.awaitNoFinalizer(pool)
		s.awaitNoFinalizer(picker)
		s.awaitStatus(pool, HaveField("Mode", v1alpha1.ModeNone), routeCount(1))

		s.Update(pool, annotate(pool, v1alpha1.ProtectionAnnotation, "off"))
		s.AwaitFinalizer(pool)
		s.awaitStatus(pool, HaveField("Mode", v1alpha1.ModeRefuse), HaveField("ModeWarning", ContainSubstring(`"off"`)))
		s.Eventually(s.Events).WithArguments(pool, events.UnknownProtection).Should(HaveLen(1))

		s.deleteHeld(pool)
		s.Update(pool, annotate(pool, v1alpha1.ProtectionAnnotation, "none"))
		s.AwaitGone(pool)
	})

	inParallel(t, "nothing is protected in the operator's namespace", func(s *test) {
		pool := fixture.Annotated(fixture.Pool(names.DefaultNamespace, s.Namespace, ""), v1alpha1.ProtectionAnnotation, "refuse")
		s.Create(pool)
		s.awaitStatus(pool, HaveField("Mode", v1alpha1.ModeNone))
		s.Expect(s.Refresh(pool)).To(Succeed())
		s.Expect(pool.Finalizers).To(BeEmpty())
	})

	inParallel(t, "a pool with no picker, or one of another kind, is protected alone", func(s *test) {
		none, foreign := fixture.Pool(s.Namespace, "none", ""), fixture.Pool(s.Namespace, "foreign", "epp")
		foreign.Spec.EndpointPickerRef.Group = new(inferencev1.Group("serving.example.com"))
		namesake := fixture.Service(s.Namespace, "epp")
		s.Create(namesake, none, foreign)
		s.route("chat", none, foreign)
		s.AwaitFinalizer(none, foreign)
		s.deleteHeld(none, foreign)
		s.AwaitCondition(none, v1alpha1.ConditionResolvedRefs, v1alpha1.ReasonNoPicker)
		s.AwaitCondition(foreign, v1alpha1.ConditionResolvedRefs, v1alpha1.ReasonUnsupportedPicker)
		s.Expect(s.Refresh(namesake)).To(Succeed())
		s.Expect(namesake.Finalizers).To(BeEmpty())
	})

	inParallel(t, "kubectl replace strips it, and it comes back", func(s *test) {
		pool, picker := fixture.Pool(s.Namespace, "llama", ""), fixture.Service(s.Namespace, "llama-epp")
		s.Kubectl("create", "-k", controlplane.Path("config", "samples"))
		s.AwaitFinalizer(pool, picker)
		s.AwaitCondition(picker, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
		s.Expect(s.Kubectl("replace", "-o", "yaml", "-k", controlplane.Path("config", "samples"))).NotTo(ContainSubstring(v1alpha1.Finalizer))
		s.AwaitFinalizer(pool, picker)
		s.Expect(picker.Labels).To(HaveKey(v1alpha1.RoleLabel))
	})

	inParallel(t, "a foreground delete is held, and the PoolUsage and the shadow stay", func(s *test) {
		pool, _ := s.protectedPool()
		route := s.route("chat", pool)
		poolUsage, shadow := s.awaitStatus(pool, HaveField("ShadowService", Not(BeEmpty()))), shadowOf(pool)
		s.Expect(s.Refresh(shadow)).To(Succeed())
		poolUsageUID, shadowUID := poolUsage.UID, shadow.UID

		s.Kubectl("delete", "inferencepool/llama", "--cascade=foreground", "--wait=false")
		s.Await(pool, func(g Gomega) { g.Expect(pool.Finalizers).To(Equal([]string{v1alpha1.Finalizer})) }) // the collector is done
		s.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
		s.Await(poolUsage, func(g Gomega) { g.Expect(poolUsage.UID).To(Equal(poolUsageUID)) })
		s.Await(shadow, func(g Gomega) { g.Expect(shadow.UID).To(Equal(shadowUID)) })

		s.Delete(route)
		s.AwaitGone(pool, poolUsage, shadow)
	})

	inParallel(t, "a namespace is deleted whole, pins and all", func(s *test) {
		pool, _ := s.protectedPool()
		s.Update(pool, annotate(pool, v1alpha1.PinnedAnnotation, "batch jobs"))
		s.route("chat", pool)
		s.awaitStatus(pool, routeCount(1))
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
		s.Delete(namespace)
		s.AwaitGone(namespace)
	})

	inParallel(t, "a namespace waits for a granted route, and the pool says why", func(s *test) {
		pool, _ := s.protectedPool()
		tenant := s.NewNamespace().Name
		grant, route := fixture.Grant(s.Namespace, "tenant", tenant), fixture.HTTPRoute(tenant, "chat", pool)
		grant.Finalizers = []string{"example.com/slow"}
		s.Create(grant, route)
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
		s.Delete(namespace)
		s.AwaitGone(scenario.PoolUsage(pool))
		s.Await(pool, func(g Gomega) {
			g.Expect(pool.Status.Parents).To(ConsistOf(HaveField("Conditions", ContainElement(HaveField("Reason", v1alpha1.ReasonHeld)))))
		})
		s.Delete(route)
		s.AwaitGone(pool)
	})
}

func TestDefaultProtectionNoneIsATrial(t *testing.T) {
	operate(t, "--default-protection=none")
	s := newTest(t)
	pool := fixture.Pool(s.Namespace, "llama", "")
	s.Create(pool)
	s.route("chat", pool)
	s.awaitStatus(pool, HaveField("Mode", v1alpha1.ModeNone), routeCount(1))
	s.Delete(pool)
	s.Expect(client.IgnoreNotFound(s.Refresh(pool))).To(Succeed())
	s.Expect(pool.DeletionTimestamp).To(BeNil(), "it should have gone without ever being seen terminating")
}
