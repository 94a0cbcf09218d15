package admission

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

func (s *story) helm(args ...string) string {
	s.T.Helper()
	out, err := s.run("", "helm", args...)
	s.Expect(err).NotTo(HaveOccurred())
	return out
}

// helmApply installs or upgrades the release named model, which has the objects of newModel.
func (s *story) helmApply(verb string, options ...string) string {
	s.T.Helper()
	return s.helm(append([]string{verb, "model", "testdata/chart", "--disable-openapi-validation"}, options...)...)
}

func (s *story) pickerDeployment() *appsv1.Deployment {
	labels := map[string]string{fixture.AppLabel: "epp"}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "epp"}}
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
	deployment.Spec.Template.Labels = labels
	deployment.Spec.Template.Spec.Containers = fixture.Pod(s.Namespace, "epp", "epp", "").Spec.Containers
	return deployment
}

// Helm deletes the route milliseconds before the pool, so a stale answer shows only now and then.
func TestHelmUninstallsFiftyTimesInARow(t *testing.T) {
	for _, cascade := range []string{"background", "foreground"} {
		t.Run(cascade, func(t *testing.T) {
			s := together(t)
			m := s.newModel()
			for range 50 {
				s.helmApply("install")
				s.AwaitFinalizer(m.service, m.pool)
				s.says(s.helm("uninstall", "model", "--cascade="+cascade), "its routes are in the same Helm release")
				s.AwaitGone(m.service, m.pool, m.route, s.pickerDeployment())
			}
		})
	}
}

func TestHelmRenamesAPoolAndRollsBack(t *testing.T) {
	s := together(t)
	m, renamed := s.newModel(), fixture.Pool(s.Namespace, "mistral", "epp")
	s.helmApply("install")
	s.AwaitFinalizer(m.service, m.pool)

	s.helmApply("upgrade", "--set=pool=mistral")
	s.AwaitGone(m.pool)
	s.AwaitFinalizer(m.service, renamed)

	s.helm("rollback", "model", "1")
	s.AwaitGone(renamed)
	s.untouched(m.service, m.pool, m.route)
}

func TestHelmUninstallWithARouteOutsideTheRelease(t *testing.T) {
	s := together(t)
	m, deployment := s.newModel(), s.pickerDeployment()
	s.helmApply("install", "--set=route=false")
	s.Create(m.route)
	s.AwaitFinalizer(m.service, m.pool)

	out, err := s.run("", "helm", "uninstall", "model")
	s.Expect(err).To(HaveOccurred())
	s.untouched(m.service, m.pool)
	s.AwaitGone(deployment) // it is not protected

	history, rollback := "history model -n "+s.Namespace, "rollback model REVISION -n "+s.Namespace
	s.says(out, "/llama is in use", "helm "+history, "helm "+rollback)
	s.Expect(s.helm(strings.Fields(history)...)).To(MatchRegexp(`(?m)^1\s`))
	s.helm(strings.Fields(strings.Replace(rollback, "REVISION", "1", 1))...)
	s.untouched(deployment, m.service, m.pool)

	s.Delete(m.route)
	s.helm("uninstall", "model")
	s.AwaitGone(deployment, m.service, m.pool)
}
