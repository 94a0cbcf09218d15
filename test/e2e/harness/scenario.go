package harness

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// patience bounds every wait. It is long, because only a failure uses it up.
const patience = 3 * time.Minute

// Scenario is one test's use of the cluster. Its steps fail the test.
type Scenario struct {
	*scenario.Scenario

	// Gateway is in the scenario's namespace. It is the parent of the routes that the scenario makes.
	Gateway *gatewayv1.Gateway

	cluster *Cluster
}

// New starts a scenario in a new namespace, with the working tree's operator installed.
// The test may be parallel, unless it restarts, changes or removes the operator.
func New(t *testing.T, cluster *Cluster) *Scenario {
	t.Helper()
	s := newScenario(t, cluster)
	s.ensureCurrentOperator()
	return s
}

// NewOnRelease is New with a fresh install of the released operator. The test must not be parallel.
func NewOnRelease(t *testing.T, cluster *Cluster) *Scenario {
	t.Helper()
	s := newScenario(t, cluster)
	s.UninstallOperator()
	s.installReleasedOperator()
	return s
}

func newScenario(t *testing.T, cluster *Cluster) *Scenario {
	t.Helper()
	s := &Scenario{Scenario: scenario.New(t, cluster.api), cluster: cluster}
	s.SetDefaultEventuallyTimeout(patience)
	s.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	s.removeAtEnd(s.Namespace)
	s.Gateway = &gatewayv1.Gateway{
		ObjectMeta: s.named("gateway"),
		Spec: gatewayv1.GatewaySpec{GatewayClassName: "stand-in", Listeners: []gatewayv1.Listener{{
			Name: "http", Protocol: gatewayv1.HTTPProtocolType, Port: 80,
			AllowedRoutes: &gatewayv1.AllowedRoutes{Namespaces: &gatewayv1.RouteNamespaces{From: new(gatewayv1.NamespacesFromAll)}},
		}}},
	}
	s.Create(s.Gateway)
	return s
}

// NewNamespace creates another namespace, which is deleted when the test ends.
func (s *Scenario) NewNamespace() *corev1.Namespace {
	s.T.Helper()
	namespace := s.Scenario.NewNamespace()
	s.removeAtEnd(namespace.Name)
	return namespace
}

// removeAtEnd deletes a namespace after the test, so that its Pods do not slow the next one.
func (s *Scenario) removeAtEnd(namespace string) {
	s.T.Cleanup(func() {
		// The test's own context has ended by now.
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if s.T.Failed() {
			s.describe(ctx, namespace)
		}
		object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
		unprotect := client.MergeFrom(object.DeepCopy())
		fixture.Annotated(object, v1alpha1.ProtectionAnnotation, string(v1alpha1.ModeNone))
		s.Expect(client.IgnoreNotFound(s.Cluster.Client.Patch(ctx, object, unprotect))).To(Succeed())
		s.Expect(client.IgnoreNotFound(s.Cluster.Client.Delete(ctx, object))).To(Succeed())
	})
}

// describe logs what one would look at first after a failure. A command that fails prints why.
func (s *Scenario) describe(ctx context.Context, namespace string) {
	for _, args := range [][]string{
		{"get", "pods", "--all-namespaces"},
		{"get", "poolusages", "--namespace", namespace},
		{"events", "--types=Warning", "--namespace", namespace},
		{"logs", "--selector", operatorSelector, "--namespace", OperatorNamespace, "--prefix", "--tail=15"},
	} {
		out, _ := s.Cluster.Kubectl(ctx, args...)
		s.T.Logf("kubectl %v\n%s", args, out)
	}
}

// Route creates an HTTPRoute that belongs to no Helm release, and splits its requests evenly among pools.
func (s *Scenario) Route(namespace, name string, pools ...metav1.Object) *gatewayv1.HTTPRoute {
	s.T.Helper()
	route := fixture.HTTPRoute(namespace, name, pools...)
	route.Spec.ParentRefs = []gatewayv1.ParentReference{{
		Namespace: new(gatewayv1.Namespace(s.Gateway.Namespace)), Name: gatewayv1.ObjectName(s.Gateway.Name),
	}}
	s.Create(route)
	return route
}

// Annotate sets an annotation on an object in the cluster.
func (s *Scenario) Annotate(object client.Object, key, value string) {
	s.T.Helper()
	s.Update(object, func() { fixture.Annotated(object, key, value) })
}

// ExpectIntact fails the test unless each object exists, and is not being deleted.
func (s *Scenario) ExpectIntact(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Expect(s.Refresh(object)).To(Succeed())
		s.Expect(object.GetDeletionTimestamp()).To(BeNil(), "%T %s", object, object.GetName())
	}
}

// AwaitRollout waits until each Deployment has only ready Pods of its latest template.
// Unlike kubectl rollout status, it also waits for the old Pods to end.
func (s *Scenario) AwaitRollout(deployments ...*appsv1.Deployment) {
	s.T.Helper()
	for _, deployment := range deployments {
		s.Await(deployment, func(g Gomega) {
			replicas := *deployment.Spec.Replicas
			g.Expect(deployment.Status).To(And(
				HaveField("ObservedGeneration", deployment.Generation),
				HaveField("UpdatedReplicas", replicas),
				HaveField("ReadyReplicas", replicas),
			))
			var pods corev1.PodList
			g.Expect(s.Cluster.Client.List(s.T.Context(), &pods,
				client.InNamespace(deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels))).To(Succeed())
			g.Expect(len(pods.Items)).To(BeEquivalentTo(replicas), "the number of Pods")
		})
	}
}

// Restart rolls a Deployment, and waits until its old Pods have ended.
func (s *Scenario) Restart(deployment *appsv1.Deployment) {
	s.T.Helper()
	s.Update(deployment, func() {
		metav1.SetMetaDataAnnotation(&deployment.Spec.Template.ObjectMeta, "kubectl.kubernetes.io/restartedAt", time.Now().Format(time.RFC3339Nano))
	})
	s.AwaitRollout(deployment)
}

func (s *Scenario) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
}
