//go:build e2e

package e2e_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestRefusedDeleteLosesNoRequest(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama", harness.WithoutHelm)
	s.AwaitGuard(model.Servers)
	traffic := s.Traffic(model.Route)

	for _, propagation := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		for _, object := range []client.Object{model.Pool, model.PickerService} {
			s.Expect(s.Cluster.Client.Delete(t.Context(), object, client.PropagationPolicy(propagation))).To(beRefused(), "%s delete of %T", propagation, object)
		}
	}
	s.AwaitCondition(model.Pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonRefused)
	s.Expect(s.Run("kubectl", "poolwarden", "why", "inferencepool/llama")).To(ContainSubstring("HTTPRoute"))

	for _, command := range []string{
		"delete deployment/llama",
		"delete deployment/llama --cascade=foreground",
		"delete deployment/llama-picker",
		"scale deployment/llama --replicas=0",
		"scale deployment/llama-picker --replicas=0",
		`patch deployment/llama --patch={"spec":{"replicas":0}}`,
		"delete serviceaccount/llama-picker",
		"delete configmap/llama-picker",
		"delete role/llama-picker",
		"delete rolebinding/llama-picker",
		"delete gateway/gateway",
	} {
		s.Expect(s.RunRefused("kubectl", strings.Fields(command)...)).To(ContainSubstring("HTTPRoute %s/llama", s.Namespace), command)
	}
	// The other tests need this CRD, even if the guard should fail.
	s.RunRefused("kubectl", "delete", "crd/httproutes.gateway.networking.k8s.io", "--dry-run=server")
	s.ExpectIntact(model.Links()...)

	// Only a new Pod shows that the picker still has its account, its rights and its configuration.
	s.Restart(model.Picker)
	traffic.ExpectNoLoss()
}

// The same deletes must cut traffic once they are admitted, or the test above would prove nothing.
func TestUnprotectedDeleteLosesRequests(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	first, second := s.Launch("first"), s.Launch("second")
	s.AwaitReady(first, second)

	expectLoss := func(model *harness.Model, object client.Object) {
		traffic := s.Traffic(model.Route)
		s.Annotate(object, v1alpha1.ProtectionAnnotation, string(v1alpha1.ModeNone))
		s.Delete(object)
		traffic.AwaitLoss()
	}
	expectLoss(first, first.Pool)
	expectLoss(second, second.PickerService)
}

func TestRouteInAnotherNamespaceCountsOnceItIsServed(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama", harness.WithoutRoute)
	route := s.Route(s.NewNamespace().Name, "chat", model.Pool)

	s.Eventually(func() error { _, err := s.Request(route); return err }).Should(MatchError(ContainSubstring("ReferenceGrant")))
	s.Run("kubectl", "delete", "inferencepool/llama", "--dry-run=server")

	s.Create(fixture.Grant(s.Namespace, "chat", route.Namespace))
	traffic := s.Traffic(route)
	s.Expect(s.Cluster.Client.Delete(t.Context(), model.Pool)).To(beRefused())
	s.AwaitGuard(model.Servers)
	s.RunRefused("kubectl", "delete", "referencegrant/chat")
	s.RunRefused("kubectl", "delete", "namespace/"+s.Namespace)
	traffic.ExpectNoLoss()
}
