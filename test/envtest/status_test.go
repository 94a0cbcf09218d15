package envtest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func (s *test) runPod(name, app, address string) *corev1.Pod {
	s.T.Helper()
	pod := fixture.Pod(s.Namespace, name, app, address)
	s.Expect(fixture.RunPod(s.T.Context(), cluster.Client, pod)).To(Succeed())
	return pod
}

func (s *test) setReady(pod *corev1.Pod, ready corev1.ConditionStatus) {
	s.T.Helper()
	s.UpdateStatus(pod, func() { pod.Status.Conditions[0].Status = ready })
}

func podCounts(ready, total int32) OmegaMatcher {
	return HaveField("Endpoints", v1alpha1.EndpointCounts{Ready: ready, Total: total})
}

func TestPoolUsage(t *testing.T) {
	operate(t)

	inParallel(t, "kubectl get, wait and explain", func(s *test) {
		pool, _ := s.protectedPool()
		route := fixture.HTTPRoute(s.Namespace, "chat", pool)
		route.Spec.ParentRefs = []gatewayv1.ParentReference{{Name: "public", Namespace: new(gatewayv1.Namespace("edge"))}}
		s.Create(route)
		s.awaitStatus(pool, HaveField("Gateways", Equal([]v1alpha1.GatewayReference{{Namespace: "edge", Name: "public"}})))
		s.Expect(s.Kubectl("get", "poolusages")).To(MatchRegexp(`NAME +MODE +IN-USE +ROUTES +BLOCKED +READY +AGE +SERVING\nllama +refuse +True +1 +False +False +\d+s +False\n`))
		s.Delete(route)
		s.Kubectl("wait", "--for=condition=InUse=false", "poolusage/llama")
		s.Expect(s.Kubectl("explain", "poolusage.status.referenceCount")).To(ContainSubstring("exact number of routes"))
	})

	inParallel(t, "each change of state is one Event", func(s *test) {
		pool, picker := s.protectedPool()
		first := s.route("first", pool)
		s.awaitStatus(pool, routeCount(1))
		s.Delete(first)
		s.awaitStatus(pool, routeCount(0))
		second := s.route("second", pool)
		s.deleteHeld(pool)
		third := s.route("third", pool)
		s.awaitStatus(pool, routeCount(2))
		s.Delete(second)
		s.Delete(third)
		s.AwaitGone(pool)
		once := HaveField("Count", BeEquivalentTo(1))
		s.Eventually(s.Events).WithArguments(pool, events.Released).Should(ConsistOf(once))
		s.Expect(s.Events(pool, events.InUse)).To(ConsistOf(once, once))
		s.Expect(s.Events(pool, events.NotInUse)).To(ConsistOf(once))
		s.Expect(s.Events(pool, events.DeletionHeld)).To(ConsistOf(once))
		s.Expect(s.Events(picker, events.InUse)).NotTo(BeEmpty())
	})

	inParallel(t, "Ready follows the picker and the endpoints", func(s *test) {
		pool, picker := fixture.Pool(s.Namespace, "llama", "epp"), fixture.Service(s.Namespace, "epp")
		becomes := func(reason string, state v1alpha1.PickerState) {
			s.T.Helper()
			s.AwaitCondition(pool, v1alpha1.ConditionReady, reason)
			s.awaitStatus(pool, HaveField("Picker.State", state))
		}
		s.Create(pool)
		becomes(v1alpha1.ReasonPickerNotFound, v1alpha1.PickerStateNotFound)
		picker.Spec.Ports[0].Port = 80
		s.Create(picker)
		becomes(v1alpha1.ReasonPickerPortNotFound, v1alpha1.PickerStateInvalid)
		s.Update(picker, func() { picker.Spec.Ports[0].Port = fixture.PickerPort })
		becomes(v1alpha1.ReasonPickerNotReady, v1alpha1.PickerStateNotReady)
		s.runPod("epp", "epp", "192.0.2.1")
		becomes(v1alpha1.ReasonNoReadyEndpoints, v1alpha1.PickerStateReady)
		s.runPod("server", "llama", "192.0.2.2")
		becomes(v1alpha1.ReasonReady, v1alpha1.PickerStateReady)
		s.route("chat", pool)
		s.deleteHeld(picker)
		becomes(v1alpha1.ReasonPickerTerminating, v1alpha1.PickerStateTerminating)
	})

	inParallel(t, "it is rebuilt when wiped or deleted", func(s *test) {
		pool, _ := s.protectedPool()
		s.route("chat", pool)
		poolUsage := s.awaitStatus(pool, routeCount(1))
		s.UpdateStatus(poolUsage, func() { poolUsage.Status = v1alpha1.PoolUsageStatus{} })
		s.awaitStatus(pool, routeCount(1))
		s.Kubectl("delete", "poolusage/llama", "--cascade=foreground")
		rebuilt, shadow := s.awaitStatus(pool, routeCount(1)), shadowOf(pool)
		s.Await(shadow, func(g Gomega) { g.Expect(shadow.OwnerReferences).To(ConsistOf(HaveField("UID", rebuilt.UID))) })
	})

	inParallel(t, "a PoolUsage without a pool is removed", func(s *test) {
		stray := scenario.PoolUsage(fixture.Pool(s.Namespace, "stray", ""))
		s.Create(stray)
		s.AwaitGone(stray)
	})

	inParallel(t, "the note of a refusal runs out by itself", func(s *test) {
		pool, picker := s.protectedPool()
		s.route("chat", pool)
		poolUsage := s.awaitStatus(pool, routeCount(1))
		s.AwaitCondition(picker, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
		note := policy.Refused("alice", time.Now().Add(3*time.Second-policy.RefusalLifetime))
		s.UpdateStatus(poolUsage, func() { poolUsage.Status.Conditions = v1alpha1.MergeConditions(poolUsage.Status.Conditions, note) })
		s.UpdateStatus(picker, func() { picker.Status.Conditions = v1alpha1.MergeConditions(picker.Status.Conditions, note) })
		expiry := note.LastTransitionTime.Add(policy.RefusalLifetime)
		s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonNotBlocked).LastTransitionTime.Time).To(BeTemporally(">=", expiry))
		s.Expect(s.AwaitCondition(picker, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonNotBlocked).LastTransitionTime.Time).To(BeTemporally(">=", expiry))
	})

	inParallel(t, "churn causes at most one write a second", func(s *test) {
		changes, err := cluster.Client.Watch(s.T.Context(), &v1alpha1.PoolUsageList{}, client.InNamespace(s.Namespace))
		s.Expect(err).NotTo(HaveOccurred())
		defer changes.Stop()
		started := time.Now()
		pool, _ := s.protectedPool()
		for i := range int32(3) {
			// The wait keeps the churn going across several intervals.
			for j := range int32(20) {
				s.runPod(fmt.Sprintf("server-%d-%d", i, j), "llama", fmt.Sprintf("192.0.2.%d", i*20+j+1))
				s.route(fmt.Sprintf("route-%d-%d", i, j), pool)
			}
			s.awaitStatus(pool, podCounts(i*20+20, i*20+20))
		}
		writes := 0
		for change := range changes.ResultChan() {
			if change.Type == watch.Modified {
				writes++
			}
			if change.Object.(*v1alpha1.PoolUsage).Status.Endpoints.Ready == 60 {
				break
			}
		}
		s.Expect(writes).To(And(BeNumerically(">=", 3), BeNumerically("<=", 1+time.Since(started).Seconds())))
	})
}

func TestEndpointCountsAgreeBetweenSources(t *testing.T) {
	for _, shadows := range []string{"always", "never"} {
		t.Run("shadow services "+shadows, func(t *testing.T) {
			operate(t, "--shadow-services="+shadows)
			s := newTest(t)
			first := s.runPod("before-its-pool", "llama", "192.0.2.1")
			pool, _ := s.protectedPool()
			s.runPod("second", "llama", "192.0.2.2")
			s.runPod("other", "mistral", "192.0.2.3")
			s.awaitStatus(pool, podCounts(2, 2))
			s.setReady(first, corev1.ConditionFalse)
			s.awaitStatus(pool, podCounts(1, 2))

			s.route("chat", pool)
			s.deleteHeld(pool)
			s.Update(pool, func() { pool.Spec.Selector.MatchLabels[fixture.AppLabel] = "mistral" })
			s.awaitStatus(pool, podCounts(1, 1), HaveField("ObservedPoolGeneration", pool.Generation))
		})
	}
}

func TestPoolStatusEntry(t *testing.T) {
	ours := func(s *test, blocked string) OmegaMatcher {
		return ConsistOf(And(
			HaveField("ParentRef", inferencev1.ParentReference{
				Group: new(inferencev1.Group(v1alpha1.GroupName)), Kind: v1alpha1.PoolUsageKind, Namespace: inferencev1.Namespace(s.Namespace), Name: "llama",
			}),
			HaveField("Conditions", ConsistOf(HaveField("Status", metav1.ConditionTrue), HaveField("Reason", blocked)))))
	}
	s := newTest(t)
	o := operate(t, "--pool-status=in-use")
	pool, _ := s.protectedPool()
	s.route("chat", pool)
	s.Await(pool, func(g Gomega) { g.Expect(pool.Status.Parents).To(ours(s, v1alpha1.ReasonNotBlocked)) })
	s.Expect(o.Stop()).To(Succeed())

	o = operate(t)
	s.Await(pool, func(g Gomega) { g.Expect(pool.Status.Parents).To(BeEmpty()) })
	s.Delete(pool)
	s.Await(pool, func(g Gomega) { g.Expect(pool.Status.Parents).To(ours(s, v1alpha1.ReasonHeld)) })
	s.Expect(o.Stop()).To(Succeed())

	operate(t, "--pool-status=never")
	s.Await(pool, func(g Gomega) { g.Expect(pool.Status.Parents).To(BeEmpty()) })
}

func TestAPickersNameCannotActOnATerminal(t *testing.T) {
	operate(t)
	s := newTest(t)
	for kind, reason := range map[string]string{"Service": v1alpha1.ReasonPickerNotFound, "Deployment": v1alpha1.ReasonUnsupportedPicker} {
		pool := fixture.Pool(s.Namespace, strings.ToLower(kind), "epp\x1b[2J\r\n\u202e")
		pool.Spec.EndpointPickerRef.Kind = inferencev1.Kind(kind)
		s.Create(pool)
		s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionResolvedRefs, reason).Message).To(ContainSubstring("epp [2J"))
		recorded, err := json.Marshal(s.awaitStatus(pool).Status)
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(string(recorded)).NotTo(MatchRegexp(`\\u001b|\\r|\\n|\x{202e}`))
	}
}
