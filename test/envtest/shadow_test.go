package envtest

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func (s *test) awaitShadow(pool client.Object, matchers ...OmegaMatcher) *corev1.Service {
	s.T.Helper()
	service := shadowOf(pool)
	s.Await(service, func(g Gomega) { g.Expect(service).To(And(matchers...)) })
	return service
}

func ports(numbers ...int32) OmegaMatcher {
	var each []OmegaMatcher
	for _, number := range numbers {
		each = append(each, And(HaveField("Port", number), HaveField("TargetPort.IntVal", number)))
	}
	return HaveField("Spec.Ports", ConsistOf(each))
}

func TestShadowService(t *testing.T) {
	o := operate(t)

	inParallel(t, "it follows the pool", func(s *test) {
		pool := fixture.Pool(s.Namespace, "llama", "epp")
		pool.Labels = map[string]string{"app.kubernetes.io/instance": "pruned-by-gitops"}
		pool.Spec.TargetPorts = []inferencev1.Port{{Number: 1}, {Number: 2}, {Number: 3}, {Number: 4}, {Number: 5}, {Number: 6}, {Number: 7}, {Number: 65535}}
		s.Create(pool)
		described := map[string]string{v1alpha1.PoolKey: "llama", v1alpha1.PickerKey: "epp", v1alpha1.PickerPortKey: "9002", v1alpha1.FailureModeKey: "FailClose"}
		service := s.awaitShadow(pool, ports(1, 2, 3, 4, 5, 6, 7, 65535), HaveField("Annotations", described),
			HaveField("Spec.ClusterIP", corev1.ClusterIPNone), HaveField("Spec.Selector", map[string]string{fixture.AppLabel: "llama"}))
		s.Expect(service.Labels).NotTo(HaveKey("app.kubernetes.io/instance"))
		s.Expect(service.ManagedFields).To(ConsistOf(HaveField("Operation", metav1.ManagedFieldsOperationApply)))
		s.awaitStatus(pool, HaveField("ShadowService", service.Name))

		s.Update(pool, func() {
			pool.Spec.TargetPorts, pool.Spec.AppProtocol = []inferencev1.Port{{Number: 7}}, inferencev1.AppProtocolH2C
			pool.Spec.Selector.MatchLabels = map[inferencev1.LabelKey]inferencev1.LabelValue{"model": "llama"}
			pool.Spec.EndpointPickerRef.Name, pool.Spec.EndpointPickerRef.FailureMode = "next", inferencev1.EndpointPickerFailOpen
		})
		s.awaitShadow(pool, ports(7), HaveField("Spec.Selector", map[string]string{"model": "llama"}),
			HaveField("Spec.Ports", HaveEach(HaveField("AppProtocol", HaveValue(Equal("kubernetes.io/h2c"))))),
			HaveField("Labels", And(HaveKeyWithValue(v1alpha1.PickerKey, "next"), HaveKeyWithValue(v1alpha1.FailureModeKey, "FailOpen"))))

		s.Update(pool, func() { pool.Spec.EndpointPickerRef = nil })
		s.awaitShadow(pool, HaveField("UID", service.UID), HaveField("Annotations", HaveLen(1)), HaveField("Labels", Not(HaveKey(v1alpha1.PickerKey))))
	})

	inParallel(t, "the longest names get one each", func(s *test) {
		prefix := "7b." + strings.Repeat("x", 249)
		for _, name := range []string{prefix + "a", prefix + "b"} {
			pool := fixture.Pool(s.Namespace, "llama", name)
			pool.Name = name
			s.Create(pool)
			s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
			s.awaitShadow(pool, HaveField("Annotations", HaveKeyWithValue(v1alpha1.PoolKey, name)), HaveField("Labels", Not(HaveKey(v1alpha1.PoolKey))))
		}
	})

	for name, drift := range map[string]func(*corev1.Service){
		"an edited port": func(service *corev1.Service) { service.Spec.Ports[0].Port = 1 },
		"a renamed port": func(service *corev1.Service) { service.Spec.Ports[0].Name = "web" },
		"an added port": func(service *corev1.Service) {
			service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "more", Port: 1})
		},
		"a wider selector":  func(service *corev1.Service) { service.Spec.Selector["tier"] = "gold" },
		"unready addresses": func(service *corev1.Service) { service.Spec.PublishNotReadyAddresses = true },
		"a removed role":    func(service *corev1.Service) { delete(service.Labels, v1alpha1.RoleLabel) },
		"a made-up picker":  func(service *corev1.Service) { service.Labels[v1alpha1.PickerKey] = "nobody" },
		"a removed owner":   func(service *corev1.Service) { service.OwnerReferences = nil },
	} {
		inParallel(t, "it is repaired after "+name+", and others' metadata stays", func(s *test) {
			pool := fixture.Pool(s.Namespace, "llama", "")
			s.Create(pool)
			service := s.awaitShadow(pool, ports(fixture.TargetPort))
			var want *corev1.Service
			s.Update(service, func() {
				service.Labels["team"], service.Annotations["prometheus.io/scrape"] = "models", "true"
				want = service.DeepCopy()
				drift(service)
			})
			s.awaitShadow(pool, HaveField("Spec", want.Spec), HaveField("Labels", want.Labels), HaveField("Annotations", want.Annotations),
				HaveField("OwnerReferences", want.OwnerReferences), HaveField("UID", want.UID))
		})
	}

	inParallel(t, "it comes back when deleted, or turned into an alias", func(s *test) {
		pool, _ := s.protectedPool()
		service := s.awaitShadow(pool, ports(fixture.TargetPort))
		s.Delete(service)
		service = s.awaitShadow(pool, HaveField("UID", Not(Equal(service.UID))))
		s.Update(service, func() {
			service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "example.com"}
		})
		s.awaitShadow(pool, HaveField("Spec.ClusterIP", corev1.ClusterIPNone))
	})

	inParallel(t, "one that another finalizer keeps terminating is not called ready", func(s *test) {
		pool, _ := s.protectedPool()
		service := s.awaitShadow(pool, ports(fixture.TargetPort))
		s.Update(service, func() { service.Finalizers = []string{"example.com/slow"} })
		s.Delete(service)
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonTerminating)
		s.Update(service, func() { service.Finalizers = nil })
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
	})

	inParallel(t, "someone else's Service of that name is left alone", func(s *test) {
		theirs := fixture.Service(s.Namespace, v1alpha1.ShadowServiceName("llama"))
		s.Create(theirs)
		pool, _ := s.protectedPool()
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonNameConflict)
		s.AwaitCondition(pool, v1alpha1.ConditionEndpointsReady, v1alpha1.ReasonNoShadowService)
		s.Delete(pool)
		s.AwaitGone(pool, scenario.PoolUsage(pool))
		s.awaitShadow(pool, HaveField("ResourceVersion", theirs.ResourceVersion))

		pool = fixture.Pool(s.Namespace, "llama", "")
		s.Create(pool)
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonNameConflict)
		s.Delete(theirs)
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
	})

	inParallel(t, "an exhausted quota is reported, and delays no protection", func(s *test) {
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "one-service"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourceServices: resource.MustParse("1")}},
		}
		s.Create(quota)
		s.Await(quota, func(g Gomega) { g.Expect(quota.Status.Used).NotTo(BeEmpty()) })
		pool, _ := s.protectedPool()
		s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonWriteFailed).Message).To(ContainSubstring("exceeded quota"))
		s.route("chat", pool)
		s.deleteHeld(pool)
		attempts := o.requests(func(r controlplane.Request) bool { return r.Namespace == s.Namespace && r.Name == shadowOf(pool).Name })
		s.Expect(len(attempts)).To(BeNumerically("<", 20))
		s.Delete(quota)
		s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
	})
}

func TestAForeignServiceThatTheCacheHasNotSeenIsLeftAlone(t *testing.T) {
	o, s := operate(t), newTest(t)
	o.settle(s) // the leader's own caches start after it is ready
	o.hold(t, "services")
	pool := fixture.Pool(s.Namespace, "llama", "")
	theirs := fixture.Service(s.Namespace, shadowOf(pool).Name)
	theirs.Spec.ClusterIP = corev1.ClusterIPNone
	s.Create(theirs, pool)
	s.Eventually(o.requests).WithArguments(func(r controlplane.Request) bool { return r.Namespace == s.Namespace && r.Name == theirs.Name }).
		Should(WithTransform(func(attempts []controlplane.Request) int { return len(attempts) }, BeNumerically(">=", 2)))
	s.awaitShadow(pool, HaveField("ResourceVersion", theirs.ResourceVersion))
}

// If the watch is then cut, no event will ever tell of the replacement or of its deletion.
func TestAShadowThatNoCacheEverShowedComesBack(t *testing.T) {
	o, s := operate(t), newTest(t)
	pool := fixture.Pool(s.Namespace, "llama", "")
	s.Create(pool)
	first := s.awaitShadow(pool)
	s.awaitStatus(pool, HaveField("ShadowService", first.Name))
	o.settle(s)

	holdOnce := sync.OnceFunc(func() { o.hold(t, "services", "endpointslices") })
	o.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.Verb == "patch" && call.Namespace == s.Namespace && call.Name == first.Name {
			holdOnce()
		}
		next.ServeHTTP(w, r)
	})
	s.Delete(first)
	second := s.awaitShadow(pool, HaveField("UID", Not(Equal(first.UID))))
	s.Delete(second)
	s.awaitShadow(pool, HaveField("UID", Not(Equal(second.UID))))
}

func TestARestoredShadowIsTakenBack(t *testing.T) {
	s := newTest(t)
	pool := fixture.Pool(s.Namespace, "llama", "")
	// A second owner keeps the garbage collector from settling the matter first.
	keeper := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "keeper"}}
	s.Create(pool, keeper)
	restored := shadow.Desired(kinds.PoolOf(pool), "the-uid-in-the-backup")
	restored.OwnerReferences = append(restored.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: keeper.Name, UID: keeper.UID})
	restored.Spec.Ports[0].Port = 1
	s.Create(restored)

	operate(t)
	poolUsage := s.awaitStatus(pool, HaveField("ShadowService", restored.Name))
	s.awaitShadow(pool, HaveField("UID", restored.UID), ports(fixture.TargetPort),
		HaveField("OwnerReferences", ConsistOf(HaveField("UID", poolUsage.UID), HaveField("UID", keeper.UID))))
}

func TestShadowServicesInUse(t *testing.T) {
	operate(t, "--shadow-services=in-use")
	s := newTest(t)
	pool, _ := s.protectedPool()
	s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonNotWanted)
	route := s.route("chat", pool)
	service := s.awaitShadow(pool, ports(fixture.TargetPort))
	s.Delete(route)
	s.AwaitGone(service)
	s.awaitStatus(pool, HaveField("ShadowService", ""))
}
