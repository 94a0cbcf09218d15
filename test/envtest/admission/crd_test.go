package admission

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

func crd(name string) client.Object {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
	}
}

func poolCRD() client.Object { return crd(kinds.PoolKind.CRD().Name) }

func TestTheCRDGuard(t *testing.T) {
	s := alone(t)
	metrics := s.metricsOf(s.serve(controlplane.OperatorOptions{}))
	m := s.deploy(s.newModel())

	s.refused(s.alice.delete(poolCRD(), client.DryRunAll), "deletes every pool")
	refusal := s.alice.delete(poolCRD())
	s.refused(refusal, "deletes every pool")
	s.untouched(poolCRD(), m.pool)
	s.Expect(s.counter(metrics, "poolwarden_refusals_total", `kind="CustomResourceDefinition"`)).To(BeEquivalentTo(1), "the dry run does not count")

	s.follow(refusal.err.Error(), "kubectl annotate")
	s.warned(s.alice.delete(poolCRD()), "deletes every pool")
	s.AwaitGone(poolCRD())

	path, err := controlplane.CRD(t.Context(), "inferencepools")
	s.Expect(err).NotTo(HaveOccurred())
	s.Kubectl("create", "-f", path)
	s.Expect(cluster.WaitForCRD(t.Context(), poolCRD().GetName())).To(Succeed())
	s.Expect(cluster.RestartControllerManager(t.Context())).To(Succeed())
	s.silent(s.alice.delete(poolCRD(), client.DryRunAll)) // now no pool is in use
}
