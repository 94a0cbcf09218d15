package admission

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestKubectlDelete(t *testing.T) {
	for _, option := range []string{"--cascade=background", "--cascade=foreground", "--cascade=orphan", "--force", "--dry-run=server"} {
		t.Run(option, func(t *testing.T) {
			s := together(t)
			m := s.deploy(s.newModel())
			out, err := s.run("", "kubectl", "delete", option, "service/epp", "inferencepool/llama")
			s.Expect(err).To(HaveOccurred())
			s.says(out, "(Forbidden)", "/epp is in use", "/llama is in use")
			s.untouched(m.service, m.pool)

			s.Delete(m.route)
			s.Expect(s.Kubectl("delete", option, "--wait=false", "service/epp", "inferencepool/llama")).NotTo(ContainSubstring("in use"))
			if option == "--dry-run=server" {
				s.untouched(m.service, m.pool)
			} else {
				s.AwaitGone(m.service, m.pool)
			}
		})
	}
}

func TestKubectlDeleteAllTakesWhatIsNotInUse(t *testing.T) {
	s := together(t)
	m, idle, plain := s.deploy(s.newModel()), fixture.Pool(s.Namespace, "unused", ""), fixture.Service(s.Namespace, "web")
	s.Create(idle, plain)
	out, err := s.run("", "kubectl", "delete", "--all", "--wait=false", "services,inferencepools")
	s.Expect(err).To(HaveOccurred())
	s.says(out, "/epp is in use", "/llama is in use")
	s.AwaitGone(idle, plain)
	s.untouched(m.service, m.pool)
}

func TestKubectlDeleteFile(t *testing.T) {
	t.Run("route first", func(t *testing.T) {
		s := together(t)
		m := s.newModel()
		bundle := s.manifest(m.route, m.pool, m.service)
		s.deploy(m)
		s.Expect(s.run(bundle, "kubectl", "delete", "-f", "-")).NotTo(ContainSubstring("Warning"))
		s.AwaitGone(m.route, m.pool, m.service)
	})
	t.Run("route last takes two runs", func(t *testing.T) {
		s := together(t)
		m := s.newModel()
		bundle := s.manifest(m.service, m.pool, m.route)
		s.deploy(m)
		_, err := s.run(bundle, "kubectl", "delete", "-f", "-")
		s.Expect(err).To(MatchError(ContainSubstring("is in use")))
		s.untouched(m.service, m.pool)

		s.Expect(s.run(bundle, "kubectl", "delete", "--ignore-not-found", "-f", "-")).NotTo(ContainSubstring("Warning"))
		s.AwaitGone(m.route, m.pool, m.service)
	})
}

func TestKubectlReplaceKeepsTheFinalizer(t *testing.T) {
	s := together(t)
	m := s.newModel()
	fixture.Annotated(m.pool, v1alpha1.ProtectionAnnotation, "hold")
	m.pool.Finalizers = []string{"example.com/other"}
	bundle := s.manifest(m.service, m.pool)
	s.deploy(m)
	replace := func(options ...string) {
		t.Helper()
		// kubectl reads the resource version itself, and may lose to a write of status.
		s.Eventually(func() (string, error) {
			return s.run(bundle, "kubectl", append([]string{"replace", "-f", "-"}, options...)...)
		}).Should(And(ContainSubstring("was put back on Service"), ContainSubstring("was put back on InferencePool")))
	}
	replace("--dry-run=server")
	replace()
	s.Delete(m.pool)
	replace()
	s.held(m.pool)
	s.Expect(m.pool.Finalizers).To(ConsistOf("example.com/other", v1alpha1.Finalizer))
}

func TestDroppingTheFinalizer(t *testing.T) {
	s := together(t)
	m := s.newModel()
	m.service.Finalizers = []string{"example.com/other"}
	s.deploy(m)
	s.setMode(v1alpha1.ModeHold, m.service, m.pool)
	s.Delete(m.service)
	s.Delete(m.pool)

	s.warned(s.alice.patch(m.pool, dropFinalizers), "was put back", "/chat")
	s.warned(s.alice.heard(s.alice.client.Status().Patch(t.Context(), m.service, mergePatch(dropFinalizers))), "was put back")
	s.held(m.service, m.pool)
	s.Expect(m.service.Finalizers).To(HaveLen(1), "a write of status does remove finalizers")

	s.silent(s.alice.patch(m.pool, `{"metadata":{"finalizers":null,"annotations":{"poolwarden.dev/protection":"none"}}}`))
	s.AwaitGone(m.pool, m.service)
}
