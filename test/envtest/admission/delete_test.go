package admission

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/fixture"
)

var foreground = client.PropagationPolicy(metav1.DeletePropagationForeground)

// follow runs the first command in a message that starts with prefix, as a reader would.
func (s *story) follow(message, prefix string) {
	s.T.Helper()
	s.says(message, prefix)
	words := strings.Fields(regexp.MustCompile(prefix + ".*").FindString(message))
	_, err := cluster.Run(s.T.Context(), "", words[0], words[1:]...)
	s.Expect(err).NotTo(HaveOccurred())
}

func TestTheCommandsInARefusalWork(t *testing.T) {
	for _, command := range []string{"kubectl delete", "kubectl annotate --overwrite"} {
		t.Run(command, func(t *testing.T) {
			s := together(t)
			m := s.deploy(s.newModel())
			for _, object := range []client.Object{m.service, m.pool} {
				s.refused(s.alice.delete(object), "is in use, and was not deleted", "Used by 1 route", "HTTPRoute "+s.Namespace+"/chat")
			}
			s.untouched(m.service, m.pool)

			s.follow(s.alice.delete(m.pool).err.Error(), command)
			s.untouched(m.pool) // the refused delete is not replayed
			s.Delete(m.pool)
			s.Delete(m.service)
			s.AwaitGone(m.pool, m.service)
		})
	}
}

func TestPinsAndExportsRefuseUntilLifted(t *testing.T) {
	for annotation, phrase := range map[string]string{v1alpha1.PinnedAnnotation: `is pinned: "batch\njobs"`, v1alpha1.ExportAnnotation: "is exported"} {
		t.Run(annotation, func(t *testing.T) {
			s := together(t)
			m := s.newModel()
			s.Create(m.service, fixture.Annotated(m.pool, annotation, "batch\njobs"))
			s.AwaitFinalizer(m.service, m.pool)
			s.refused(s.alice.delete(m.service), phrase)
			refusal := s.alice.delete(m.pool)
			s.refused(refusal, phrase)

			s.follow(refusal.err.Error(), "kubectl annotate inferencepool/")
			s.silent(s.alice.delete(m.service))
			s.silent(s.alice.delete(m.pool))
			s.AwaitGone(m.service, m.pool)
		})
	}
}

func TestHoldAdmitsAndKeeps(t *testing.T) {
	s := together(t)
	m := s.deploy(s.newModel())
	s.setMode(" Hold ", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})

	s.warned(s.alice.delete(m.pool), "is held until", "/chat", "stop serving a Terminating pool", "kubectl poolwarden restore inferencepool/llama")
	s.warned(s.alice.delete(m.service), "is held until", "gets no new EndpointSlice")
	s.AwaitCondition(m.pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
	s.held(m.pool, m.service)

	s.setMode(v1alpha1.ModeRefuse, m.pool, m.service)
	s.warned(s.alice.delete(m.pool, foreground), "it was deleted earlier")
	s.warned(s.alice.delete(m.service), "it was deleted earlier")
	s.refused(s.alice.delete(m.service, foreground), "would cost it its EndpointSlices")

	s.Delete(m.route)
	s.AwaitGone(m.pool, m.service)
}

func TestNoneDeletesWithAWarning(t *testing.T) {
	s := together(t)
	m := s.deploy(s.newModel())
	s.setMode(v1alpha1.ModeNone, m.service, m.pool)
	for _, object := range []client.Object{m.service, m.pool} {
		s.Await(object, func(g Gomega) { g.Expect(object.GetFinalizers()).To(BeEmpty()) })
		s.warned(s.alice.delete(object), "would have been refused", "/chat")
		s.AwaitGone(object)
	}
}

func TestAnUnknownModeRefusesAndIsReported(t *testing.T) {
	s := together(t)
	m := s.deploy(s.newModel())
	s.setMode("off", m.pool)
	refusal := s.alice.delete(m.pool)
	s.refused(refusal)
	s.Expect(refusal.warnings).To(ConsistOf(ContainSubstring(`protection="off"`)))
}

func TestTheOperatorsNamespaceIsNotProtected(t *testing.T) {
	s := together(t)
	pool := fixture.Annotated(fixture.Pool(names.DefaultNamespace, s.Namespace, ""), v1alpha1.ProtectionAnnotation, "refuse")
	s.Create(fixture.Annotated(pool, v1alpha1.PinnedAnnotation, "a test"))
	s.warned(s.alice.delete(pool), "its protection is none")
	s.AwaitGone(pool)
}

func TestOnlyGrantedRoutesAreNamed(t *testing.T) {
	s := together(t)
	friend, stranger := s.NewNamespace().Name, s.NewNamespace().Name
	pool, grant := fixture.Pool(s.Namespace, "llama", ""), fixture.Grant(s.Namespace, "friend", friend)
	s.Create(pool, grant, fixture.HTTPRoute(friend, "chat", pool), fixture.HTTPRoute(stranger, "chat", pool), fixture.GRPCRoute(friend, "rpc", pool))
	s.AwaitFinalizer(pool)

	refusal := s.alice.delete(pool)
	s.refused(refusal, "Used by 1 route", "HTTPRoute "+friend+"/chat")
	s.Expect(refusal.err.Error()).NotTo(ContainSubstring(stranger))

	// The count of routes with no grant comes from the cache.
	s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	s.Delete(grant)
	s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse)
	s.warned(s.alice.delete(pool), "by 3 routes with no ReferenceGrant")
	s.AwaitGone(pool)
}

func TestDeleteCollectionJudgesEachItem(t *testing.T) {
	s := together(t)
	m, idle := s.deploy(s.newModel()), fixture.Pool(s.Namespace, "idle", "")
	s.Create(idle)
	for kind, name := range map[client.Object]string{&inferencev1.InferencePool{}: "/llama is in use", &corev1.Service{}: "/epp is in use"} {
		s.refused(s.alice.heard(s.alice.client.DeleteAllOf(t.Context(), kind, client.InNamespace(s.Namespace))), name)
	}
	s.untouched(m.pool, m.service)
	s.AwaitGone(idle)
}

func TestANamespaceCanBeDeleted(t *testing.T) {
	s := together(t)
	m := s.newModel()
	fixture.Annotated(m.pool, v1alpha1.PinnedAnnotation, "a test")
	s.deploy(m)
	other := s.NewNamespace().Name
	outside, grant := fixture.HTTPRoute(other, "chat", m.pool), fixture.Grant(s.Namespace, "other", other)
	grant.Finalizers = []string{"example.com/keep"} // so that the outside route counts throughout
	s.Create(grant, outside)

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Delete(namespace)
	s.warned(s.alice.delete(m.pool), "its namespace is being deleted")
	s.AwaitGone(m.route)
	s.held(m.pool)

	s.Delete(outside)
	s.AwaitGone(m.pool, m.service)
	s.silent(s.alice.patch(grant, dropFinalizers))
	s.AwaitGone(namespace)
}

func TestWarningsArriveWholeWithTheLongestNames(t *testing.T) {
	s := together(t)
	pool := fixture.Pool(s.Namespace, "llama", "")
	pool.Name = strings.Repeat("p", 253)
	fixture.Annotated(pool, v1alpha1.PinnedAnnotation, strings.Repeat("\x1b[2J\U000e0001\n", 1000))
	s.Create(fixture.Annotated(fixture.Annotated(pool, v1alpha1.ExportAnnotation, "ClusterSet"), v1alpha1.ProtectionAnnotation, "hold"))
	for _, letter := range "abcd" {
		s.Create(fixture.HTTPRoute(s.Namespace, strings.Repeat(string(letter), 253), pool))
	}
	s.AwaitFinalizer(pool)
	s.warned(s.alice.delete(pool, foreground), "is pinned", "and 1 more", "kubectl poolwarden why inferencepool/"+pool.Name+" -n "+s.Namespace)
}
