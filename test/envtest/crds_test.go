package envtest

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// installCRD installs an upstream CRD as edit leaves it.
func (s *test) installCRD(plural string, edit func(*apiextensionsv1.CustomResourceDefinitionSpec)) *apiextensionsv1.CustomResourceDefinition {
	s.T.Helper()
	path, err := controlplane.CRD(s.T.Context(), plural)
	s.Expect(err).NotTo(HaveOccurred())
	files := envtest.CRDInstallOptions{Paths: []string{path}}
	s.Expect(envtest.ReadCRDFiles(&files)).To(Succeed())
	crd := files.CRDs[0]
	if edit != nil {
		edit(&crd.Spec)
	}
	s.Create(crd)
	s.Expect(s.Cluster.WaitForCRD(s.T.Context(), crd.Name)).To(Succeed())
	return crd
}

func onlyVersion(name string) func(*apiextensionsv1.CustomResourceDefinitionSpec) {
	return func(spec *apiextensionsv1.CustomResourceDefinitionSpec) {
		spec.Versions = spec.Versions[:1]
		spec.Versions[0].Name, spec.Versions[0].Storage = name, true
	}
}

func TestCRDsComeAndGo(t *testing.T) {
	bare, err := controlplane.Start(t.Context(), controlplane.Options{CRDs: []string{}})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(bare.Stop()).To(Succeed()) })
	NewWithT(t).Expect(bare.Install(t.Context())).To(Succeed())
	o := operateIn(t, bare, bare.StartOperator, "--webhooks=false", fixture.TunnelReferrer)
	step := func(name string, run func(s *test)) {
		if !t.Run(name, func(t *testing.T) { run(&test{scenario.New(t, bare)}) }) {
			t.FailNow() // each step builds on the last
		}
	}
	var poolCRD *apiextensionsv1.CustomResourceDefinition

	step("the operator says which are missing", func(s *test) {
		for _, name := range []string{"inferencepools.inference.networking.k8s.io", "httproutes.gateway.networking.k8s.io", "referencegrants.gateway.networking.k8s.io"} {
			s.Expect(o.Log()).To(MatchRegexp("not installed.*crd=" + name))
		}
	})

	step("with no route kind nothing is in use, and fields from a newer CRD survive", func(s *test) {
		poolCRD = s.installCRD("inferencepools", func(spec *apiextensionsv1.CustomResourceDefinitionSpec) {
			fields := spec.Versions[0].Schema.OpenAPIV3Schema.Properties
			fields["spec"].Properties["future"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
			fields["status"].Properties["parents"].Items.Schema.Properties["future"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
		})
		pool := fixture.Annotated(fixture.Pool(s.Namespace, "llama", ""), v1alpha1.PinnedAnnotation, "")
		pool.Annotations[v1alpha1.ProtectionAnnotation] = "none"
		s.Create(pool)
		s.Kubectl("patch", "inferencepool/llama", "--type=merge", "-p", `{"spec":{"future":"kept"}}`)
		s.Kubectl("patch", "inferencepool/llama", "--type=merge", "--subresource=status", "-p", `{"status":{"parents":[{"parentRef":{"name":"mesh"},"future":"kept"}]}}`)
		s.Kubectl("annotate", "inferencepool/llama", v1alpha1.ProtectionAnnotation+"-")
		s.AwaitFinalizer(pool)
		s.Delete(pool)
		s.awaitParents(pool, entryFor("mesh"), entryFor("llama"))
		s.Expect(s.Kubectl("get", "inferencepool/llama", "-o", "jsonpath={.spec.future} {.status.parents[0].future}")).To(Equal("kept kept"))
		s.Kubectl("annotate", "inferencepool/llama", v1alpha1.PinnedAnnotation+"-")
		s.AwaitGone(pool)
	})

	step("a route kind counts from the moment it is installed", func(s *test) {
		pool, _ := s.protectedPool()
		release := o.hold(s.T.(*testing.T), "customresourcedefinitions")
		s.installCRD("httproutes", nil)
		s.route("chat", pool)
		s.Delete(pool)
		o.awaitChecks(s, pool)
		s.expectHeld(pool)
		release()
		s.awaitStatus(pool, routeCount(1))
	})

	step("ReferenceGrant works at v1beta1", func(s *test) {
		s.installCRD("referencegrants", onlyVersion("v1beta1"))
		pool, _ := s.protectedPool()
		tenant := s.NewNamespace().Name
		s.Create(fixture.HTTPRoute(tenant, "chat", pool))
		grant := "apiVersion: gateway.networking.k8s.io/v1beta1\nkind: ReferenceGrant\nmetadata: {name: tenant}\nspec:\n" +
			"  from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: " + tenant + "}]\n" +
			"  to: [{group: inference.networking.k8s.io, kind: InferencePool}]"
		s.Expect(bare.Run(s.T.Context(), grant, "kubectl", "create", "-n", s.Namespace, "-f", "-")).Error().NotTo(HaveOccurred())
		s.deleteHeld(pool)
		s.Kubectl("delete", "referencegrant/tenant")
		s.AwaitGone(pool)
	})

	step("a kind that cannot be read is not taken for no users", func(s *test) {
		pool, _ := s.protectedPool()
		held := fixture.Pool(s.Namespace, "held", "")
		s.Create(held)
		s.AwaitFinalizer(held)
		last := s.route("last", held)
		s.deleteHeld(held)
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "poolwarden"}}
		var rules []rbacv1.PolicyRule
		s.Update(role, func() {
			rules = role.DeepCopy().Rules
			for i := range role.Rules {
				role.Rules[i].Resources = slices.DeleteFunc(role.Rules[i].Resources, func(name string) bool { return name == "grpcroutes" })
			}
		})
		crd := s.installCRD("grpcroutes", nil)
		s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonUnreadable).Message).To(ContainSubstring("grpcroutes"))
		s.Create(fixture.GRPCRoute(s.Namespace, "chat", pool, held))
		s.Delete(pool)
		s.Delete(last)
		s.Eventually(s.Events).WithArguments(pool, events.ReleaseFailed).Should(ConsistOf(HaveField("Count", BeEquivalentTo(1))))
		s.Eventually(s.Events).WithArguments(held, events.ReleaseFailed).ShouldNot(BeEmpty())

		s.Update(role, func() { role.Rules = rules })
		s.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
		s.Delete(crd)
		s.AwaitGone(pool, held, crd)
	})

	step("another referrer's CRD comes and goes", o.otherReferrersComeAndGo)
	step("of the referrers that are forbidden from the start, only a built-in one is skipped", o.onlyABuiltInReferrerIsSkipped)
	step("a route moves between the groups of pools while the cache lags", o.aRouteMovesBetweenGroups)

	step("the pool CRD can be deleted and installed again", func(s *test) {
		pool, picker := s.protectedPool()
		s.route("chat", pool)
		s.awaitStatus(pool, routeCount(1))
		s.Delete(poolCRD)
		s.AwaitGone(poolCRD, scenario.PoolUsage(pool))
		s.awaitNoFinalizer(picker)

		s.installCRD("inferencepools", nil)
		pool = fixture.Pool(s.Namespace, pool.Name, picker.Name)
		s.Create(pool)
		s.AwaitFinalizer(pool, picker)
		s.deleteHeld(pool)
	})
}
