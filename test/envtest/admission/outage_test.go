package admission

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// widgetsCRD defines a kind that is on no serving path, in a group of its own.
const widgetsCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// liveUnrelatedLives creates, changes and deletes objects that are none of poolwarden's concern.
func (s *story) liveUnrelatedLives() (namespace *corev1.Namespace) {
	s.T.Helper()
	namespace = s.NewNamespace()
	web := fixture.Service(namespace.Name, "web")
	web.Finalizers = []string{"example.com/other"}
	route, rpc := fixture.HTTPRoute(namespace.Name, "web", web), fixture.GRPCRoute(namespace.Name, "web", web)
	for _, object := range []client.Object{web, route, rpc, fixture.Service(namespace.Name, "left-to-the-namespace")} {
		s.silent(s.alice.create(object))
		s.silent(s.alice.patch(object, dropFinalizers))
	}
	s.silent(s.alice.retarget(route, fixture.Rules(fixture.Service(namespace.Name, "other"))))
	for _, object := range []client.Object{web, route, rpc, namespace} {
		s.silent(s.alice.delete(object))
	}
	widgets := crd("widgets." + namespace.Name + ".example.com")
	_, err := s.run(fmt.Sprintf(widgetsCRD, namespace.Name), "kubectl", "create", "-f", "-")
	s.Expect(err).NotTo(HaveOccurred())
	s.silent(s.alice.delete(widgets))
	return namespace
}

func TestUnrelatedRequestsNeverReachTheOperator(t *testing.T) {
	s := alone(t)
	s.serve(controlplane.OperatorOptions{})
	m, idle := s.deploy(s.newModel()), fixture.Pool(s.Namespace, "idle", "")
	const ours = `name="[a-z0-9-]+\.poolwarden\.dev"`
	// This leaves out probe.poolwarden.dev, which the operator has the API server call from time to time.
	const allButProbe = `name="[a-z0-9-]*(?:delete|references|finalizer|path|mode|picker-\d+)\.poolwarden\.dev"`
	calls := func() float64 {
		return s.counter(cluster.Config, "apiserver_admission_webhook_request_total", allButProbe)
	}
	before := calls()

	s.liveUnrelatedLives()
	for _, object := range []client.Object{m.service, m.pool, m.route} {
		s.silent(s.alice.patch(object, `{"metadata":{"labels":{"team":"a"}}}`))
	}
	s.Create(idle)
	s.AwaitFinalizer(idle)
	s.Expect(calls()).To(Equal(before))

	// One call for the delete, and none for the operator's own removal of the finalizer.
	s.Delete(idle)
	s.AwaitGone(idle)
	s.Expect(calls()).To(Equal(before + 1))
	s.Expect(s.counter(cluster.Config, "apiserver_admission_match_condition_evaluation_errors_total", ours)).To(BeZero())
}

func TestWithTheOperatorDown(t *testing.T) {
	s := alone(t)
	operator := s.serve(controlplane.OperatorOptions{})
	m := s.deploy(s.newModel())
	s.Expect(operator.Stop()).To(Succeed())

	namespace := s.liveUnrelatedLives()
	fresh := fixture.Pool(s.Namespace, "fresh", "missing")
	s.silent(s.alice.create(fresh))
	s.silent(s.alice.create(fixture.HTTPRoute(s.Namespace, "fresh", fresh)))
	s.silent(s.alice.delete(fresh))
	s.silent(s.alice.delete(poolCRD(), client.DryRunAll))

	for name, object := range map[string]client.Object{"service/epp": m.service, "inferencepool/llama": m.pool} {
		s.Expect(s.alice.delete(object).err).To(MatchError(ContainSubstring(`failed calling webhook "delete.poolwarden.dev"`)))
		s.untouched(object)
		// The way out in docs/runbook.md.
		s.Kubectl("patch", name, "--type=json", "-p",
			`[{"op":"test","path":"/metadata/finalizers/0","value":"poolwarden.dev/in-use"},{"op":"remove","path":"/metadata/finalizers/0"}]`)
		s.Kubectl("delete", name)
	}
	s.AwaitGone(m.service, m.pool, namespace)
}

func TestAnObjectWithNoFinalizerYetIsJudged(t *testing.T) {
	s := alone(t)
	proxy := s.proxy()
	proxy.Intercept(neverLead)
	s.serve(controlplane.OperatorOptions{Config: proxy.Config})
	m := s.newModel()
	m.service.Labels = map[string]string{v1alpha1.RoleLabel: v1alpha1.RolePicker}
	s.Create(m.service, m.pool, m.route)

	s.refused(s.alice.delete(m.service), "/chat")
	s.refused(s.alice.delete(m.pool), "/chat")
	s.setMode(v1alpha1.ModeHold, m.pool)
	s.refused(s.alice.delete(m.pool), "no finalizer to hold it yet")
}

func TestWithoutWebhooksEveryDeleteIsHeld(t *testing.T) {
	s := alone(t)
	s.Expect(cluster.RemoveWebhooks(t.Context())).To(Succeed())
	t.Cleanup(func() {
		s.Expect(cluster.InstallWebhooks(context.WithoutCancel(t.Context()), webhookPort)).To(Succeed())
	})
	operator := s.start(controlplane.OperatorOptions{Args: []string{"--webhooks=false"}})
	_, err := handshake(t.Context(), operator.WebhookPort, nil)
	s.Expect(err).To(MatchError(ContainSubstring("connection refused")))

	m := s.deploy(s.newModel())
	s.silent(s.alice.delete(m.service))
	s.silent(s.alice.delete(m.pool))
	s.AwaitCondition(m.pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
	s.held(m.service, m.pool)
	s.Delete(m.route)
	s.AwaitGone(m.service, m.pool)
}

// neverLead keeps a replica from the Lease, and so from running its controllers.
func neverLead(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
	if call.Resource == "leases" {
		http.Error(w, "not now", http.StatusServiceUnavailable)
		return
	}
	next.ServeHTTP(w, r)
}
