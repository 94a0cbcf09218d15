package admission

import (
	"context"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/pathhooks"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// awaitProtected waits until Protected has a reason, and expects its message to have some phrases.
func (s *story) awaitProtected(pool client.Object, reason string, phrases ...string) {
	s.T.Helper()
	condition := s.AwaitCondition(pool, v1alpha1.ConditionProtected, reason)
	s.Expect(condition.Status == metav1.ConditionTrue).To(Equal(reason == v1alpha1.ReasonProtected))
	s.says(condition.Message, phrases...)
}

func (s *story) awaitEvent(object client.Object, reason, phrase string) {
	s.T.Helper()
	s.Eventually(s.Events).WithArguments(object, reason).Should(ContainElement(HaveField("Message", ContainSubstring(phrase))))
}

// poolInMode creates a pool with no picker, named after its mode.
func (s *story) poolInMode(mode v1alpha1.Mode) client.Object {
	s.T.Helper()
	pool := fixture.Annotated(fixture.Pool(s.Namespace, string(mode), ""), v1alpha1.ProtectionAnnotation, string(mode))
	s.Create(pool)
	return pool
}

func TestAPickerThatCannotBePatchedIsGuardedByName(t *testing.T) {
	s := together(t)
	m, web := s.newModel(), fixture.Service(s.Namespace, "web")
	m.pool.Finalizers = []string{v1alpha1.Finalizer}
	s.Create(m.service, web)
	allow := s.RejectFinalizerChanges(web)
	s.Create(m.pool, m.route)

	s.awaitProtected(m.pool, v1alpha1.ReasonFinalizerRejected, "Service "+s.Namespace+"/epp", scenario.Rejection)
	s.awaitEvent(m.pool, events.ProtectionImpaired, scenario.Rejection)
	s.Eventually(func() error { return s.alice.delete(m.service, client.DryRunAll).err }).Should(MatchError(ContainSubstring("is in use")))
	s.refused(s.alice.delete(m.service), "/chat")

	calls := func() float64 {
		return s.counter(cluster.Config, "apiserver_admission_webhook_request_total", `name="unmarked-picker-1\.poolwarden\.dev"`)
	}
	before := calls()
	s.silent(s.alice.delete(web))
	s.Expect(calls()).To(And(Equal(before), BeNumerically(">", 0)))

	allow()
	s.awaitProtected(m.pool, v1alpha1.ReasonProtected)
	second := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.PathWebhookConfiguration}}
	s.Await(second, func(g Gomega) {
		g.Expect(pathhooks.NamedPickers(second.Webhooks)).NotTo(ContainElement(kinds.ServiceKind.Ref(s.Namespace, "epp")))
	})
}

func TestARejectedReleaseIsReported(t *testing.T) {
	s := together(t)
	m := s.newModel()
	s.Create(m.service, m.pool)
	s.AwaitFinalizer(m.service, m.pool)
	allow := s.RejectFinalizerChanges(m.pool)
	for _, object := range []client.Object{m.service, m.pool} {
		s.silent(s.alice.delete(object))
		blocked := s.AwaitCondition(object, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonReleaseFailed)
		s.Expect(blocked).To(And(HaveField("Status", metav1.ConditionTrue), HaveField("Message", ContainSubstring(scenario.Rejection))))
		s.awaitEvent(object, events.ReleaseFailed, scenario.Rejection)
	}
	allow()
	s.AwaitGone(m.service, m.pool)
}

func TestProtectedFollowsTheWebhooks(t *testing.T) {
	s := alone(t)
	install := func(port int) {
		s.Expect(cluster.InstallWebhooks(context.WithoutCancel(t.Context()), port)).To(Succeed())
	}
	t.Cleanup(func() { install(webhookPort) })
	strict, refuse, hold, none := s.poolInMode(v1alpha1.ModeStrict), s.poolInMode(v1alpha1.ModeRefuse), s.poolInMode(v1alpha1.ModeHold), s.poolInMode(v1alpha1.ModeNone)

	t.Log("from the start, the API server calls a port on which nothing listens")
	operator := s.start(controlplane.OperatorOptions{})
	for _, pool := range []client.Object{strict, refuse, hold} {
		s.awaitProtected(pool, v1alpha1.ReasonWebhookUnreachable, "connection refused", "Let the control plane reach")
	}
	s.awaitProtected(none, v1alpha1.ReasonModeNone)
	s.awaitEvent(refuse, events.ProtectionImpaired, "connection refused")
	install(operator.WebhookPort)
	for _, pool := range []client.Object{strict, refuse, hold} {
		s.awaitProtected(pool, v1alpha1.ReasonProtected)
	}

	t.Log("the second configuration cannot follow a first that calls a URL")
	first := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.WebhookConfiguration}}
	var byService registrationv1.WebhookClientConfig
	s.Update(first, func() {
		byService, first.Webhooks[0].ClientConfig = first.Webhooks[0].ClientConfig, registrationv1.WebhookClientConfig{URL: new("https://127.0.0.1:1")}
	})
	s.awaitProtected(strict, v1alpha1.ReasonWebhookMissing, "names no Service")
	s.Update(first, func() { first.Webhooks[0].ClientConfig = byService })
	s.awaitProtected(strict, v1alpha1.ReasonProtected)

	t.Log("only strict needs the second configuration, and hold needs neither")
	s.Kubectl("delete", "validatingwebhookconfiguration", names.PathWebhookConfiguration)
	s.awaitProtected(strict, v1alpha1.ReasonWebhookMissing, names.PathWebhookConfiguration, "helm upgrade")
	s.awaitProtected(refuse, v1alpha1.ReasonProtected)
	s.Kubectl("delete", "validatingwebhookconfiguration", names.WebhookConfiguration)
	s.awaitProtected(refuse, v1alpha1.ReasonWebhookMissing, "held and not refused", "helm upgrade")
	s.awaitProtected(hold, v1alpha1.ReasonProtected)
	s.Expect(operator.Log()).To(ContainSubstring("reason=WebhookMissing"))
	s.Expect(s.Events(none, events.ProtectionImpaired)).To(BeEmpty())
}

func TestStrictSaysThatItLacksItsRights(t *testing.T) {
	s := alone(t)
	proxy := s.proxy()
	proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.Resource == "deployments" {
			http.Error(w, "the role is of an earlier release", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	s.serve(controlplane.OperatorOptions{Config: proxy.Config})
	s.awaitProtected(s.poolInMode(v1alpha1.ModeStrict), v1alpha1.ReasonReferrerUnreadable, "deployments", "helm upgrade")
	s.awaitProtected(s.poolInMode(v1alpha1.ModeRefuse), v1alpha1.ReasonProtected)
}

func TestDeletingThePoolUsageCRDWarnsOfTheShadows(t *testing.T) {
	s := together(t)
	s.AwaitCondition(s.poolInMode(v1alpha1.ModeRefuse), v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
	s.warned(s.alice.delete(crd(kinds.PoolUsageKind.CRD().Name), client.DryRunAll), "Deleting this CRD deletes", "shadow Service")
}

func TestSomeServicesAreNeverPickers(t *testing.T) {
	s := together(t)
	first := s.poolInMode(v1alpha1.ModeRefuse)
	s.AwaitCondition(first, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
	for _, service := range []client.Object{fixture.Service(s.Namespace, v1alpha1.ShadowServiceName(first.GetName())), fixture.Service(metav1.NamespaceDefault, "kubernetes")} {
		pool := fixture.Annotated(fixture.Pool(service.GetNamespace(), "greedy", service.GetName()), v1alpha1.PinnedAnnotation, "a test")
		s.warned(s.alice.create(pool), "Name a Service that selects the picker's Pods")
		s.AwaitFinalizer(pool)
		s.AwaitCondition(pool, v1alpha1.ConditionResolvedRefs, v1alpha1.ReasonUnsupportedPicker)
		record := scenario.PoolUsage(pool)
		s.Expect([]error{s.Refresh(record), s.Refresh(service)}).To(HaveEach(Succeed()))
		s.Expect(record.Status.Picker.State).To(Equal(v1alpha1.PickerStateInvalid))
		s.Expect(service.GetFinalizers()).To(BeEmpty())
		s.Expect(service.GetLabels()).NotTo(HaveKeyWithValue(v1alpha1.RoleLabel, v1alpha1.RolePicker))
		if service.GetNamespace() == s.Namespace {
			s.Delete(first)
			s.AwaitGone(service)
		}
		s.silent(s.alice.patch(pool, `{"metadata":{"annotations":null}}`))
		s.Delete(pool)
	}
}
