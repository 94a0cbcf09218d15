//go:build e2e

package e2e_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

func TestReleaseWithItsRouteOutsideStays(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama", harness.WithoutRoute)
	model.Route = s.Route(s.Namespace, "chat", model.Pool)

	expectToOutliveUninstall(s, "llama", model)
}

func TestReleaseOfModelServersAloneStays(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Launch("llama", harness.WithValues("servers=false"))
	model.Servers = s.LaunchServers("servers", "llama")
	s.AwaitReady(model)

	expectToOutliveUninstall(s, "servers", model)
}

func TestReleaseWithAPinnedRouteStays(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama")
	s.Annotate(model.Route, v1alpha1.PinnedAnnotation, "production")

	expectToOutliveUninstall(s, "llama", model)
}

// expectToOutliveUninstall checks every link, because Helm carries on after a refusal.
func expectToOutliveUninstall(s *harness.Scenario, release string, model *harness.Model) {
	s.T.Helper()
	s.AwaitGuard(model.Servers)
	traffic := s.Traffic(model.Route)

	out, err := s.Try("helm", "uninstall", release)
	s.Expect(err).To(HaveOccurred(), out)
	s.Expect(out).To(ContainSubstring("HTTPRoute %s/%s", s.Namespace, model.Route.Name))
	s.ExpectIntact(append(model.Links(), model.Route)...)
	traffic.ExpectNoLoss()
}

func TestReleaseWithItsOwnRouteUninstalls(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama")
	s.AwaitFinalizer(model.Pool, model.PickerService)
	s.AwaitGuard(model.Servers)

	s.RunRefused("kubectl", "delete", "deployment/llama")
	s.RunRefused("kubectl", "delete", "deployment/llama-picker")
	s.RunWarned("its routes are in the same Helm release", "helm", "uninstall", "llama")
	s.AwaitGone(append(model.Links(), model.Route)...)
}
