package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// A namespace that is finalized by hand leaves its objects behind. Before Kubernetes 1.37,
// the API server refuses every update to them until the namespace is back.
func TestAPoolThatOutlivedItsNamespaceGoesOnceItCanBeUpdated(t *testing.T) {
	s := newTest(t)
	pool := fixture.Pool(s.Namespace, "llama", "")
	pool.Finalizers = []string{v1alpha1.Finalizer}
	s.Create(pool)
	s.Delete(pool)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	s.Delete(namespace)
	s.Await(namespace, func(g Gomega) {
		namespace.Spec.Finalizers = nil
		g.Expect(cluster.Client.SubResource("finalize").Update(t.Context(), namespace)).To(Succeed())
	})
	s.AwaitGone(namespace)

	server, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config).ServerVersion()
	s.Expect(err).NotTo(HaveOccurred())
	if version.MustParseGeneric(server.GitVersion).AtLeast(version.MajorMinor(1, 37)) {
		s.expectHeld(pool)
		operate(t)
		s.AwaitGone(pool)
		return
	}

	s.Await(pool, func(g Gomega) {
		g.Expect(cluster.Client.Update(t.Context(), pool, client.DryRunAll)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	})

	o := operate(t)
	release := controlplane.Request{Verb: "patch", Resource: "inferencepools", Namespace: s.Namespace, Name: pool.Name}
	s.Eventually(func() int {
		return len(o.requests(func(r controlplane.Request) bool { return r == release }))
	}).Should(BeNumerically(">=", 2))
	s.expectHeld(pool)

	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
	s.AwaitGone(pool)
}
