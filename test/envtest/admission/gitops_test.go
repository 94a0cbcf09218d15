package admission

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/poolwarden/poolwarden/test/fixture"
)

// prune sends every delete, as Flux and Argo CD do, and returns the objects that they would retry.
func (s *story) prune(tool *user, propagation metav1.DeletionPropagation, objects ...client.Object) (refused []client.Object) {
	s.T.Helper()
	for _, object := range objects {
		if a := tool.delete(object, client.PropagationPolicy(propagation)); a.err != nil {
			s.refused(a, "is in use")
			refused = append(refused, object)
		}
	}
	return refused
}

func TestFluxFinishesOnItsSecondPass(t *testing.T) {
	s := together(t)
	flux, m, deployment := s.as("system:serviceaccount:flux-system:kustomize-controller"), s.deploy(s.newModel()), s.pickerDeployment()
	s.Create(deployment)

	retries := s.prune(flux, metav1.DeletePropagationBackground, m.pool, m.route, deployment, m.service)
	s.Expect(retries).To(ConsistOf(m.pool))
	s.Expect(s.prune(flux, metav1.DeletePropagationBackground, retries...)).To(BeEmpty())
	s.AwaitGone(m.pool, m.route, deployment, m.service)
}

const argoCD = "system:serviceaccount:argocd:argocd-application-controller"

func TestArgoCDFinishesOnItsSecondPass(t *testing.T) {
	s := together(t)
	argo, m := s.as(argoCD), s.deploy(s.newModel())

	// It deletes a wave all at once: this is the least lucky order.
	retries := s.prune(argo, metav1.DeletePropagationForeground, m.service, m.pool, m.route)
	s.Expect(retries).To(ConsistOf(m.service, m.pool))
	s.Expect(s.prune(argo, metav1.DeletePropagationForeground, retries...)).To(BeEmpty())
	s.AwaitGone(m.service, m.pool, m.route)
}

func TestArgoCDRenamesAPoolOnlyIfItPrunesLast(t *testing.T) {
	s := together(t)
	argo, m, renamed := s.as(argoCD), s.deploy(s.newModel()), fixture.Pool(s.Namespace, "mistral", "epp")

	s.refused(argo.delete(m.pool, foreground))
	s.silent(argo.create(renamed))
	s.silent(argo.retarget(m.route, fixture.Rules(renamed)))
	s.silent(argo.delete(m.pool, foreground))
	s.AwaitGone(m.pool)
	s.refused(argo.delete(m.service))
}

// deployOwned deploys a model that one object controls, as an LLMInferenceService would.
func (s *story) deployOwned() (m model, owner client.Object) {
	s.T.Helper()
	m, owner = s.newModel(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "llm"}}
	s.Create(owner)
	for _, object := range []client.Object{m.service, m.pool, m.route} {
		s.Expect(controllerutil.SetControllerReference(owner, object, cluster.Client.Scheme())).To(Succeed())
	}
	return s.deploy(m), owner
}

func TestKServeStopsAServiceInOnePass(t *testing.T) {
	s := together(t)
	kserve := s.as("system:serviceaccount:kserve:llmisvc-controller-manager")
	m, _ := s.deployOwned()
	deployment, foreign := s.pickerDeployment(), fixture.GRPCRoute(s.Namespace, "foreign", m.pool)
	s.Create(deployment, foreign)
	s.refused(kserve.delete(m.pool), "/foreign")
	s.Delete(foreign)
	s.refused(s.alice.delete(m.pool), "/chat")

	s.Expect(kserve.delete(deployment).err).To(Succeed()) // The path guard warns, once it covers the namespace.
	s.warned(kserve.delete(m.service), "its routes have the same owner")
	s.warned(kserve.delete(m.pool), "its routes have the same owner")
	s.held(m.service, m.pool)
	s.silent(kserve.delete(m.route))
	s.AwaitGone(m.service, m.pool)
}

func TestTheGarbageCollectorFinishes(t *testing.T) {
	for _, propagation := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground} {
		t.Run(string(propagation), func(t *testing.T) {
			s := together(t)
			m, owner := s.deployOwned()
			s.Delete(owner, client.PropagationPolicy(propagation))
			s.AwaitGone(m.service, m.pool, m.route, owner)
		})
	}
}

func TestARouteThatOnlyThePoolOwnsStillUsesThePicker(t *testing.T) {
	s := together(t)
	m := s.newModel()
	s.Create(m.service, m.pool)
	s.Expect(controllerutil.SetControllerReference(m.pool, m.route, cluster.Client.Scheme())).To(Succeed())
	s.Create(m.route)
	s.AwaitFinalizer(m.service, m.pool)

	s.refused(s.alice.delete(m.service), "/chat")
	s.silent(s.alice.delete(m.pool))
	s.AwaitGone(m.pool, m.route)
	s.silent(s.alice.delete(m.service))
}
