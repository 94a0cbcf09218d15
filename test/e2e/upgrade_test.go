//go:build e2e

package e2e_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestUpgradeAndRollbackUnderTraffic(t *testing.T) {
	s := harness.NewOnRelease(t, cluster)
	used := s.Launch("used", harness.WithoutHelm)
	pinned := s.Launch("pinned", harness.WithoutRoute)
	// Each version gets a pool to release that was held before it ran.
	heldUntilUpgrade := s.Launch("held-until-upgrade", harness.WithPoolwardenPicker)
	heldUntilRollback := s.Launch("held-until-rollback", harness.WithPoolwardenPicker)
	s.AwaitReady(used, pinned, heldUntilUpgrade, heldUntilRollback)

	usedTraffic, pinnedTraffic := s.Traffic(used.Route), s.Traffic(pinned.Pool)
	untilUpgrade, untilRollback := s.Traffic(heldUntilUpgrade.Route), s.Traffic(heldUntilRollback.Route)
	s.Annotate(pinned.Pool, v1alpha1.PinnedAnnotation, "a batch job")
	hold(s, heldUntilUpgrade)
	hold(s, heldUntilRollback)
	shadows := map[*harness.Model]types.UID{}
	for _, model := range []*harness.Model{used, pinned, heldUntilUpgrade, heldUntilRollback} {
		shadows[model] = shadowUID(s, model)
	}

	expectUnchanged := func(version string, held ...*harness.Model) {
		t.Helper()
		awaitLeader(s, version)
		s.AwaitCondition(used.Pool, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
		s.AwaitCondition(pinned.Pool, v1alpha1.ConditionInUse, v1alpha1.ReasonPinned)
		for _, model := range []*harness.Model{used, pinned} {
			s.Expect(s.Cluster.Client.Delete(t.Context(), model.Pool)).To(beRefused())
			s.Expect(s.Cluster.Client.Delete(t.Context(), model.PickerService)).To(beRefused())
		}
		for _, model := range held {
			s.AwaitCondition(model.Pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
		}
		for _, model := range append(held, used, pinned) {
			s.Expect(shadowUID(s, model)).To(Equal(shadows[model]), "the shadow Service of %s", model.Pool.Name)
		}
	}
	release := func(model *harness.Model, traffic *harness.Load) {
		t.Helper()
		traffic.ExpectNoLoss()
		s.Delete(model.Route)
		s.AwaitGone(model.Pool, shadowService(model))
	}

	s.UpgradeOperator()
	expectUnchanged("e2e", heldUntilUpgrade, heldUntilRollback)
	// The mode is still refuse, which only warns of what the released version admitted.
	s.Eventually(s.Try).WithArguments("kubectl", "delete", "deployment/used", "--dry-run=server").Should(ContainSubstring("its protection is refuse"))
	release(heldUntilUpgrade, untilUpgrade)

	s.RollBackOperator()
	expectUnchanged("released", heldUntilRollback)
	s.AwaitGone(harness.PathWebhooks())
	release(heldUntilRollback, untilRollback)

	usedTraffic.ExpectNoLoss()
	pinnedTraffic.ExpectNoLoss()
}

// hold deletes a model's pool, which stays for as long as its route does.
func hold(s *harness.Scenario, model *harness.Model) {
	s.T.Helper()
	s.Annotate(model.Pool, v1alpha1.ProtectionAnnotation, string(v1alpha1.ModeHold))
	s.AwaitFinalizer(model.Pool)
	s.Delete(model.Pool)
	s.AwaitCondition(model.Pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
}

// awaitLeader waits until the operator with an image tag runs its controllers. A new pool is
// queued behind those that it found at its start, so by then it has been through them as well.
func awaitLeader(s *harness.Scenario, tag string) {
	s.T.Helper()
	operator := harness.Operator()
	s.Expect(s.Refresh(operator)).To(Succeed())
	s.Expect(operator.Spec.Template.Spec.Containers[0].Image).To(HaveSuffix(":" + tag))
	pool := fixture.Pool(s.Namespace, "new-for-"+tag, "")
	s.Create(pool)
	s.AwaitFinalizer(pool)
	s.AwaitCondition(pool, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
}

func shadowService(model *harness.Model) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: model.Pool.Namespace, Name: v1alpha1.ShadowServiceName(model.Pool.Name)}}
}

func shadowUID(s *harness.Scenario, model *harness.Model) types.UID {
	s.T.Helper()
	service := shadowService(model)
	s.Expect(s.Refresh(service)).To(Succeed())
	return service.UID
}
