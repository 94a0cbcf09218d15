package admission

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

const onAPath = "is on a serving path"

// servePath creates a healthy model in a strict namespace, and waits until its path is guarded.
func (s *story) servePath(p *fixture.Path) *fixture.Path {
	s.T.Helper()
	s.setMode(v1alpha1.ModeStrict, s.namespace())
	s.createReady(p.Objects()...)
	s.AwaitFinalizer(p.Service, p.Pool)
	s.awaitRefusal(p.Servers, p.Picker, p.Gateway)
	return p
}

func (s *story) namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
}

func (s *story) createReady(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Expect(fixture.CreateWithStatus(s.T.Context(), cluster.Client, object)).To(Succeed())
	}
}

func (s *story) awaitRefusal(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Eventually(func() error { return s.alice.delete(object, client.DryRunAll).err }).Should(MatchError(ContainSubstring(onAPath)), object.GetName())
	}
}

func TestStrictRefusesEachLink(t *testing.T) {
	s := together(t)
	p := s.servePath(fixture.NewPath(s.Namespace))
	for _, object := range []client.Object{p.Servers, p.Picker, p.Account, p.Config, p.Role, p.Binding, p.Gateway} {
		s.refused(s.alice.delete(object), onAPath, "HTTPRoute "+s.Namespace+"/chat")
		s.untouched(object)
	}
	s.refused(s.alice.patch(p.Servers, `{"spec":{"replicas":0}}`), "was not scaled to 0")
	_, err := s.run("", "kubectl", "scale", "deployment/llama", "--replicas=0")
	s.Expect(err).To(MatchError(ContainSubstring("was not scaled to 0")))
	s.Eventually(s.Events).WithArguments(p.Picker, "DeletionRefused").Should(ContainElement(HaveField("Message", ContainSubstring("alice"))))

	s.silent(s.alice.patch(p.Route, `{"metadata":{"annotations":{"poolwarden.dev/pinned":"batch"}}}`))
	s.refused(s.alice.delete(p.Route), "pinned")
	s.Eventually(func() error { return s.alice.delete(s.namespace(), client.DryRunAll).err }).Should(MatchError(ContainSubstring("pinned")))
	s.refused(s.alice.delete(crd(kinds.HTTPRouteKind.CRD().Name), client.DryRunAll), onAPath)
	s.silent(s.alice.patch(p.Route, `{"metadata":{"annotations":null}}`))

	// To remove the route retires the model, and all the rest may follow at once.
	for _, object := range slices.Backward(p.Objects()) {
		s.silent(s.alice.delete(object))
	}
}

func TestTheOtherModesOnlyWarn(t *testing.T) {
	s := together(t)
	p := s.servePath(fixture.NewPath(s.Namespace))
	s.setMode(v1alpha1.ModeRefuse, s.namespace())
	s.warned(s.alice.delete(p.Binding), "cuts HTTPRoute", "its protection is refuse")
	s.warned(s.alice.delete(p.Servers), "without a ready model server")
	s.warned(s.alice.delete(s.namespace()), "/chat")
	s.AwaitGone(p.Pool, p.Service)
}

func TestAGrantAndItsNamespaceAreGuardedForARouteElsewhere(t *testing.T) {
	s := together(t)
	p, team := fixture.NewPath(s.Namespace), s.NewNamespace().Name
	grant := fixture.Grant(s.Namespace, "team", team)
	p.Route.Namespace, p.Route.Spec.ParentRefs[0].Namespace = team, new(gatewayv1.Namespace(s.Namespace))
	s.Create(grant)
	s.servePath(p)
	s.refused(s.alice.delete(grant), "without a ReferenceGrant")
	s.refused(s.alice.delete(s.namespace()), team+"/chat")
	s.Delete(p.Route)
	s.silent(s.alice.delete(grant))
}

// The cache does not see the first delete, so only reading the survivor again can save the second.
func TestDeletingBlueAndGreenLosesOnlyBlue(t *testing.T) {
	s := alone(t)
	_, proxy := s.serveFromFollower()
	p := s.servePath(fixture.NewPath(s.Namespace))
	green := fixture.Deployment(s.Namespace, "green", "llama", fixture.TargetPort)
	s.createReady(green)
	s.Eventually(func() error { return s.alice.delete(p.Servers, client.DryRunAll).err }).Should(Succeed())
	defer proxy.HoldWatches("deployments", "httproutes")()

	s.silent(s.alice.delete(p.Servers))
	before := len(proxy.Requests())
	s.refused(s.alice.delete(green, client.DryRunAll), "a ready model server")
	unrelated := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "web"}}
	reads := func() (reads []string) {
		for _, r := range proxy.Requests()[before:] {
			if r.Namespace == s.Namespace {
				reads = append(reads, r.Verb+" "+r.Resource)
			}
		}
		return reads
	}
	s.Expect(reads()).To(HaveEach(HavePrefix("get ")))
	before = len(proxy.Requests())
	s.Create(unrelated)
	s.silent(s.alice.delete(unrelated))
	s.Expect(reads()).To(BeEmpty())

	// Nor does it see the route go.
	s.Delete(p.Route)
	s.silent(s.alice.delete(green))
}

func TestAScaleGoesByAModeThatTheCacheHasNotSeen(t *testing.T) {
	s := alone(t)
	_, proxy := s.serveFromFollower()
	p := s.servePath(fixture.NewPath(s.Namespace))
	defer proxy.HoldWatches("deployments")()

	s.silent(s.alice.patch(p.Servers, `{"metadata":{"annotations":{"poolwarden.dev/protection":"none"}}}`))
	_, err := s.run("", "kubectl", "scale", "deployment/llama", "--replicas=0")
	s.Expect(err).NotTo(HaveOccurred())
}

func TestEditsWarnWithTheOldValue(t *testing.T) {
	s := together(t)
	p := s.servePath(fixture.NewPath(s.Namespace))
	typo := s.alice.patch(p.Pool, `{"spec":{"selector":{"matchLabels":{"app":"lama"}}}}`)
	s.warned(typo, "SelectorMatchesNothing", "which has app=llama", `"value":"llama"`)
	undo := typo.warnings[slices.IndexFunc(typo.warnings, func(w string) bool { return strings.Contains(w, "kubectl patch") })]
	s.Kubectl("patch", "inferencepool/llama", "--type=json", "-p", strings.Split(undo, "'")[1])
	s.Await(p.Pool, func(g Gomega) {
		g.Expect(p.Pool.Spec.Selector.MatchLabels).To(HaveKeyWithValue(BeEquivalentTo("app"), BeEquivalentTo("llama")))
	})
	s.awaitRefusal(p.Servers)

	s.warned(s.alice.patch(p.Service, `{"spec":{"selector":{"app":"epp-v2"}}}`, client.DryRunAll), "SelectorMatchesNothing")
	s.warned(s.alice.patch(p.Role, `{"rules":[]}`, client.DryRunAll), "PickerLacksAccess")
	s.warned(s.alice.patch(p.Route, `{"spec":{"parentRefs":[{"name":"typo"}]}}`, client.DryRunAll), "GatewayNotFound")
	s.silent(s.alice.patch(p.Servers, `{"spec":{"replicas":3,"template":{"metadata":{"annotations":{"restarted":"now"}}}}}`))
}

func TestAnEditKnowsBarePods(t *testing.T) {
	s := together(t)
	p := s.servePath(fixture.NewPath(s.Namespace))
	s.setMode(v1alpha1.ModeNone, p.Servers)
	s.Delete(p.Servers)
	for i, name := range []string{"model-0", "model-1"} {
		s.Expect(fixture.RunPod(t.Context(), cluster.Client, fixture.Pod(s.Namespace, name, "llama", fmt.Sprint("192.0.2.", 10+i)))).To(Succeed())
	}
	s.AwaitCondition(p.Pool, v1alpha1.ConditionEndpointsReady, v1alpha1.ReasonReady)
	s.Eventually(func() []string {
		return s.alice.patch(p.Pool.DeepCopy(), `{"spec":{"selector":{"matchLabels":{"tier":"serving"}}}}`, client.DryRunAll).warnings
	}).Should(ContainElement(ContainSubstring("none of 2 ready Pods")))
}

func TestAnAutoscalerIsNotHindered(t *testing.T) {
	s := together(t)
	p := s.servePath(fixture.NewPath(s.Namespace))
	keda := s.as("system:serviceaccount:keda:operator")
	s.silent(keda.heard(keda.client.SubResource("scale").Patch(t.Context(), p.Picker.DeepCopy(), mergePatch(`{"spec":{"replicas":0}}`), client.WithSubResourceBody(&autoscalingv1.Scale{}))))
	s.warned(keda.patch(p.Servers, `{"spec":{"replicas":0}}`), "a service account asks")
	s.Eventually(s.Events).WithArguments(p.Servers, "PathCut").Should(ContainElement(HaveField("Message", ContainSubstring("keda"))))
	s.silent(keda.patch(p.Servers, `{"spec":{"replicas":1}}`))
}

func TestTeardownsFinishInStrict(t *testing.T) {
	// retrying sends every delete that was refused again, as Flux and Argo CD do.
	retrying := func(s *story, tool *user, propagation metav1.DeletionPropagation, objects ...client.Object) {
		refused := slices.DeleteFunc(slices.Clone(objects), func(o client.Object) bool { return tool.delete(o, client.PropagationPolicy(propagation)).err == nil })
		s.Expect(refused).NotTo(BeEmpty())
		for _, object := range refused {
			s.Expect(tool.delete(object, client.PropagationPolicy(propagation)).err).To(Succeed())
		}
		s.AwaitGone(objects...)
	}
	t.Run("Flux", func(t *testing.T) {
		s := together(t)
		p := s.servePath(fixture.NewPath(s.Namespace))
		retrying(s, s.as("system:serviceaccount:flux-system:kustomize-controller"), metav1.DeletePropagationBackground,
			p.Pool, p.Route, p.Gateway, p.Picker, p.Servers, p.Service, p.Config, p.Binding, p.Role, p.Account)
	})
	t.Run("Argo CD", func(t *testing.T) {
		s := together(t)
		retrying(s, s.as(argoCD), metav1.DeletePropagationForeground, s.servePath(fixture.NewPath(s.Namespace)).Objects()...)
	})
	t.Run("KServe", func(t *testing.T) {
		s := together(t)
		p, owner := fixture.NewPath(s.Namespace), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "llm"}}
		s.Create(owner)
		owned := []client.Object{p.Servers, p.Picker, p.Service, p.Pool, p.Route}
		for _, object := range owned {
			s.Expect(controllerutil.SetControllerReference(owner, object, cluster.Client.Scheme())).To(Succeed())
		}
		s.servePath(p)
		kserve := s.as("system:serviceaccount:kserve:llmisvc-controller-manager")
		for _, object := range owned {
			s.Expect(kserve.delete(object).err).To(Succeed())
		}
		s.AwaitGone(owned...)
	})
}

func TestHelmUninstallsTwentyTimesInStrict(t *testing.T) {
	s := together(t)
	m, picker := s.newModel(), s.pickerDeployment()
	s.setMode(v1alpha1.ModeStrict, s.namespace())
	for range 20 {
		s.helmApply("install")
		s.AwaitFinalizer(m.service, m.pool)
		s.UpdateStatus(picker, func() { picker.Status.Replicas, picker.Status.ReadyReplicas = 1, 1 })
		s.awaitRefusal(picker)
		s.refused(s.alice.delete(m.service, foreground, client.DryRunAll), "is in use")
		s.says(s.helm("uninstall", "model"), "Deployment "+s.Namespace+"/epp cuts")
		s.AwaitGone(m.service, m.pool, m.route, picker)
	}
}

func TestOnlyNamespacesWithAPathAreCovered(t *testing.T) {
	s := together(t)
	covered := func() (namespaces []string) {
		second := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.PathWebhookConfiguration}}
		s.Expect(s.Refresh(second)).To(Succeed())
		for _, webhook := range second.Webhooks {
			if webhook.Name == "path.poolwarden.dev" {
				namespaces = webhook.NamespaceSelector.MatchExpressions[0].Values
			}
		}
		return namespaces
	}
	// These come first, so by the time that the test's own namespace is covered they have been seen.
	idle := s.NewNamespace().Name
	s.Create(fixture.Pool(idle, "llama", ""))
	for _, namespace := range []string{metav1.NamespaceSystem, names.DefaultNamespace} {
		pool := fixture.Annotated(fixture.Pool(namespace, s.Namespace, ""), v1alpha1.PinnedAnnotation, "batch")
		s.Create(pool)
		defer s.Delete(fixture.Pool(namespace, s.Namespace, ""))
		defer s.setMode(v1alpha1.ModeNone, pool)
	}
	m := s.deploy(s.newModel())
	s.Eventually(covered).Should(ContainElement(s.Namespace))
	s.Expect(covered()).NotTo(ContainElement(BeElementOf(idle, metav1.NamespaceSystem, names.DefaultNamespace)))
	s.Delete(m.route)
	s.Eventually(covered).ShouldNot(ContainElement(s.Namespace))
}

func TestAPlatformMayExemptItsOwnNamespaces(t *testing.T) {
	s := alone(t)
	s.serve(controlplane.OperatorOptions{})
	s.servePath(fixture.NewPath(s.Namespace))
	exemption := metav1.LabelSelectorRequirement{Key: "kubernetes.azure.com/managedby", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"aks"}}
	second := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.PathWebhookConfiguration}}
	s.Update(second, func() {
		for _, webhook := range second.Webhooks {
			webhook.NamespaceSelector.MatchExpressions = append(webhook.NamespaceSelector.MatchExpressions, exemption)
		}
	})

	// A path in another namespace has the operator write the configuration again.
	other := s.NewNamespace().Name
	pool := fixture.Pool(other, "llama", "")
	s.Create(pool, fixture.HTTPRoute(other, "chat", pool))
	s.Await(second, func(g Gomega) {
		g.Expect(second.Webhooks[0].NamespaceSelector.MatchExpressions).To(HaveExactElements(HaveField("Values", ContainElement(other)), Equal(exemption)))
	})
}

func TestPathsAreUnguardedWhileTheOperatorIsDown(t *testing.T) {
	s := alone(t)
	operator := s.serve(controlplane.OperatorOptions{})
	p := s.servePath(fixture.NewPath(s.Namespace))
	s.Expect(operator.Stop()).To(Succeed())
	for _, object := range []client.Object{p.Servers, p.Picker, p.Account, p.Config, p.Role, p.Binding, p.Gateway} {
		s.silent(s.alice.delete(object))
		s.AwaitGone(object)
	}
}

// This is an upgrade of the image alone: the role and the webhook configurations are still the old ones.
func TestWithoutItsNewRightsTheOperatorGuardsWhatItDidBefore(t *testing.T) {
	s := alone(t)
	proxy := s.proxy()
	proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if slices.Contains([]string{"deployments", "statefulsets", "rolebindings"}, call.Resource) || strings.Contains(r.URL.String(), names.PathWebhookConfiguration) {
			http.Error(w, "not in the old role", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	operator := s.serve(controlplane.OperatorOptions{Config: proxy.Config, Args: []string{"--default-protection=strict"}})
	p := fixture.NewPath(s.Namespace)
	s.createReady(p.Objects()...)
	s.AwaitFinalizer(p.Service, p.Pool)
	s.refused(s.alice.delete(p.Pool), "is in use")
	s.refused(s.alice.delete(p.Service), "is in use")
	s.AwaitCondition(p.Pool, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	s.Eventually(operator.Log).Should(And(MatchRegexp(`skipped.*deployments\.apps`), ContainSubstring("Only pools and picker Services can be guarded")))
}
