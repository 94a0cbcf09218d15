package admission

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

var watched = []string{"namespaces", "services", "inferencepools", "httproutes", "grpcroutes", "referencegrants"}

func TestALateCacheChangesNoAnswer(t *testing.T) {
	s := alone(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	m, idle := s.newModel(), fixture.Pool(s.Namespace, "idle", "idle")
	idlePicker := fixture.Service(s.Namespace, "idle")
	s.Create(m.service, m.pool, m.route, idlePicker, idle) // in the follower's first list
	_, proxy := s.serveFromFollower()
	s.AwaitFinalizer(m.service, m.pool, idlePicker, idle)
	defer proxy.HoldWatches(watched...)()

	t.Log("a route just created refuses")
	s.Create(fixture.GRPCRoute(s.Namespace, "new", idle))
	s.refused(s.alice.delete(idle), "/new")
	s.refused(s.alice.delete(idlePicker), "/new")
	s.warned(s.alice.patch(idle, dropFinalizers), "was put back")

	t.Log("a mode just set applies")
	s.setMode(v1alpha1.ModeHold, namespace)
	s.warned(s.alice.delete(m.pool, client.DryRunAll), "is held")
	s.setMode(v1alpha1.ModeRefuse, namespace)

	t.Log("a route just deleted admits")
	s.Delete(m.route)
	s.silent(s.alice.delete(m.service))
	s.silent(s.alice.delete(m.pool))

	t.Log("a correct bundle draws no warning, however many pools it has")
	other := s.NewNamespace().Name
	s.silent(s.alice.create(fixture.Service(s.Namespace, "shared")))
	s.silent(s.alice.create(fixture.Grant(s.Namespace, "other", other)))
	var pools []metav1.Object
	for i := range 20 {
		pool := fixture.Pool(s.Namespace, fmt.Sprint("pool-", i), "shared")
		s.silent(s.alice.create(pool))
		pools = append(pools, pool)
	}
	wide := fixture.HTTPRoute(other, "wide")
	wide.Spec.Rules = slices.Concat(fixture.Rules(pools[:10]...), fixture.Rules(pools[10:]...))
	s.silent(s.alice.create(wide))

	t.Log("and a mistake behind them is still found")
	wider := fixture.HTTPRoute(other, "wider", fixture.Pool(s.Namespace, "typo", ""))
	wider.Spec.Rules = append(wider.Spec.Rules, wide.Spec.Rules...)
	s.warned(s.alice.create(wider), "/typo does not exist")
}

func TestAReplicaThatCannotRead(t *testing.T) {
	s := alone(t)
	_, proxy := s.serveFromFollower()
	m := s.deploy(s.newModel())
	proxy.Intercept(func(_ controlplane.Request, w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		http.Error(w, "etcd is away", http.StatusInternalServerError)
	})
	defer proxy.Intercept(nil)

	s.refused(s.alice.delete(m.pool), "could not tell whether", "etcd is away")
	s.warned(s.alice.patch(m.pool, dropFinalizers), "was put back", "could not be read")
	s.refused(s.alice.delete(poolCRD(), client.DryRunAll), "could not tell whether any pool")

	route := fixture.HTTPRoute(s.Namespace, "new", fixture.Pool(s.Namespace, "missing", ""), m.pool)
	route.Spec.Rules[0].BackendRefs[1].Group = nil
	s.warned(s.alice.create(route), "could not check every reference", corrected)

	s.setMode(v1alpha1.ModeNone, m.pool)
	s.warned(s.alice.delete(m.pool), "could not tell whether")
	s.AwaitGone(m.pool)
}

func TestAFailedReadDoesNotFallBackOnACachedMode(t *testing.T) {
	s := alone(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	setMode := func(mode v1alpha1.Mode) {
		s.Update(namespace, func() { fixture.Annotated(namespace, v1alpha1.ProtectionAnnotation, string(mode)) })
	}
	setMode(v1alpha1.ModeHold)
	_, proxy := s.serveFromFollower()
	m := s.deploy(s.newModel())
	defer proxy.HoldWatches("namespaces")()
	fail := func(resources ...string) {
		proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
			if slices.Contains(resources, call.Resource) {
				http.Error(w, "etcd is away", http.StatusInternalServerError)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	defer proxy.Intercept(nil)

	fail("httproutes")
	s.warned(s.alice.delete(m.pool, client.DryRunAll), "could not tell whether")
	setMode(v1alpha1.ModeRefuse)
	s.refused(s.alice.delete(m.pool), "could not tell whether")
	fail("namespaces")
	s.refused(s.alice.delete(m.pool), "could not tell whether")

	t.Log("the mode is still read after another read has used up the time")
	setMode(v1alpha1.ModeHold)
	proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.Verb == "list" && call.Resource == "httproutes" {
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	s.warned(s.alice.delete(m.pool, client.DryRunAll), "could not tell whether", "deadline exceeded")
}

func TestAFollowerNotesItsRefusals(t *testing.T) {
	s := alone(t)
	follower, proxy := s.serveFromFollower()
	m := s.deploy(s.newModel())
	metrics := s.metricsOf(follower)
	refusals := func() float64 { return s.counter(metrics, "poolwarden_refusals_total", `namespace="`+s.Namespace+`"`) }

	for _, object := range []client.Object{m.service, m.pool} {
		s.AwaitCondition(object, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
		s.refused(s.as("rehearsal").delete(object, client.DryRunAll))
	}
	s.Expect(refusals()).To(BeZero())

	t.Log("the answer does not wait for the note")
	stalled := make(chan struct{})
	proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.IsWrite() {
			select {
			case <-stalled:
			case <-t.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	const retries = 20
	for range retries {
		s.refused(s.alice.delete(m.service))
		s.refused(s.alice.delete(m.pool))
	}
	close(stalled)

	s.Expect(refusals()).To(BeEquivalentTo(2 * retries))
	for _, object := range []client.Object{m.service, m.pool} {
		s.says(s.AwaitCondition(object, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonRefused).Message, "alice")
		s.Eventually(s.Events).WithArguments(object, events.DeletionRefused).Should(
			ConsistOf(And(HaveField("Message", ContainSubstring("alice")), HaveField("Count", BeNumerically("<", retries/4)))))
	}

	s.Delete(m.route)
	s.AwaitCondition(m.pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonNotBlocked)
}

// metricsOf returns how to scrape a replica.
func (s *story) metricsOf(operator *controlplane.Operator) *rest.Config {
	s.T.Helper()
	s.Kubectl("create", "serviceaccount", "scraper")
	s.Kubectl("create", "clusterrolebinding", s.Namespace, "--clusterrole=system:monitoring", "--serviceaccount="+s.Namespace+":scraper")
	account, err := cluster.ServiceAccount(s.T.Context(), s.Namespace, "scraper")
	s.Expect(err).NotTo(HaveOccurred())
	return &rest.Config{
		Host: fmt.Sprintf("https://127.0.0.1:%d", operator.MetricsPort), BearerToken: account.BearerToken,
		TLSClientConfig: rest.TLSClientConfig{Insecure: true},
	}
}

func TestAReplicaIsReadyOnceItsCachesHaveSynced(t *testing.T) {
	s := alone(t)
	proxy, listed := s.proxy(), make(chan struct{})
	proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.Resource == "httproutes" {
			select {
			case <-listed:
			case <-r.Context().Done():
			}
		}
		next.ServeHTTP(w, r)
	})
	operator, err := cluster.LaunchOperator(t.Context(), controlplane.OperatorOptions{Config: proxy.Config, WebhookPort: webhookPort})
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { s.Expect(operator.Stop()).To(Succeed()) })

	s.Expect(cluster.WaitForWebhooks(t.Context())).To(Succeed())
	s.Expect(operator.Ready(t.Context())).To(BeFalse())
	close(listed)
	s.Expect(operator.WaitReady(t.Context())).To(Succeed())
}

func TestAReplicaThatCouldNotCountEndpointsIsNotReady(t *testing.T) {
	for resource, shadowServices := range map[string]string{"endpointslices": "always", "pods": "never"} {
		t.Run(resource, func(t *testing.T) {
			s := alone(t)
			proxy := s.proxy()
			proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
				if call.Resource == resource {
					http.Error(w, "no such right", http.StatusForbidden)
					return
				}
				next.ServeHTTP(w, r)
			})
			operator, err := cluster.LaunchOperator(t.Context(), controlplane.OperatorOptions{
				Config: proxy.Config, WebhookPort: webhookPort, Args: []string{"--shadow-services=" + shadowServices},
			})
			s.Expect(err).NotTo(HaveOccurred())
			t.Cleanup(func() { s.Expect(operator.Stop()).To(Succeed()) })

			// All else works, so nothing else keeps it from being ready.
			s.Expect(cluster.WaitForWebhooks(t.Context())).To(Succeed())
			m := s.deploy(s.newModel())
			s.AwaitCondition(m.service, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
			s.Expect(operator.Ready(t.Context())).To(BeFalse())
			proxy.Intercept(nil)
			s.Expect(operator.WaitReady(t.Context())).To(Succeed())
		})
	}
}
