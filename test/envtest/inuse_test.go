package envtest

import (
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestEveryPlaceThatNamesABackendHolds(t *testing.T) {
	operate(t)
	const elsewhere = `name: other, port: 80`
	mirror := `{type: RequestMirror, requestMirror: {backendRef: {%s}}}`
	auth := `{type: ExternalAuth, externalAuth: {protocol: GRPC, grpc: {}, backendRef: {%s}}}`
	for name, place := range map[string]struct{ kind, rule string }{
		"HTTP backend":               {"HTTPRoute", `backendRefs: [{%s}]`},
		"HTTP backend with weight 0": {"HTTPRoute", `backendRefs: [{` + elsewhere + `}, {%s, weight: 0}]`},
		"HTTP rule mirror":           {"HTTPRoute", `filters: [` + mirror + `]`},
		"HTTP backend mirror":        {"HTTPRoute", `backendRefs: [{` + elsewhere + `, filters: [` + mirror + `]}]`},
		"HTTP rule external auth":    {"HTTPRoute", `filters: [` + auth + `]`},
		"HTTP backend external auth": {"HTTPRoute", `backendRefs: [{` + elsewhere + `, filters: [` + auth + `]}]`},
		"gRPC backend":               {"GRPCRoute", `backendRefs: [{%s}]`},
		"gRPC rule mirror":           {"GRPCRoute", `filters: [` + mirror + `]`},
		"gRPC backend mirror":        {"GRPCRoute", `backendRefs: [{` + elsewhere + `, filters: [` + mirror + `]}]`},
	} {
		inParallel(t, name, func(s *test) {
			pool, picker := s.protectedPool()
			rule := fmt.Sprintf(place.rule, "group: inference.networking.k8s.io, kind: InferencePool, name: llama")
			manifest := fmt.Sprintf("apiVersion: gateway.networking.k8s.io/v1\nkind: %s\nmetadata: {name: chat}\nspec: {rules: [{%s}]}", place.kind, rule)
			s.Expect(cluster.Run(s.T.Context(), manifest, "kubectl", "create", "-n", s.Namespace, "-f", "-")).Error().NotTo(HaveOccurred())

			s.deleteHeld(picker, pool)
			s.awaitStatus(pool, HaveField("ReferencedBy", Equal([]v1alpha1.RouteReference{{Kind: place.kind, Namespace: s.Namespace, Name: "chat"}})))
			s.Kubectl("delete", place.kind, "chat")
			s.AwaitGone(pool, picker)
		})
	}
}

func TestWhatCountsAsInUse(t *testing.T) {
	operate(t)

	inParallel(t, "a pool of the same name in another group or namespace is another pool", func(s *test) {
		pool, _ := s.protectedPool()
		oldGroup := fixture.HTTPRoute(s.Namespace, "old-group", pool)
		oldGroup.Spec.Rules[0].BackendRefs[0].Group = new(gatewayv1.Group(kinds.OldPoolGroup))
		s.Create(oldGroup)
		s.route("other-namespace", fixture.Pool(s.NewNamespace().Name, pool.Name, ""))
		s.route("service-of-that-name", fixture.Service(s.Namespace, pool.Name))
		s.Delete(pool)
		s.AwaitGone(pool)
	})

	inParallel(t, "a grant is added, narrowed by name and revoked", func(s *test) {
		pool, picker := s.protectedPool()
		other := fixture.Pool(s.Namespace, "other", "")
		tenant := s.NewNamespace().Name
		s.Create(other, fixture.HTTPRoute(tenant, "chat", pool, other), fixture.GRPCRoute(tenant, "kind-not-granted", pool))
		s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse)

		grant := fixture.Grant(s.Namespace, "tenant", tenant)
		s.Create(grant)
		s.awaitStatus(pool, routeCount(1))
		s.AwaitFinalizer(other)
		s.deleteHeld(picker, pool, other)

		s.Update(grant, func() { grant.Spec.To[0].Name = new(gatewayv1.ObjectName(pool.Name)) })
		s.AwaitGone(other)
		s.expectHeld(pool)

		s.Delete(grant)
		s.AwaitGone(pool, picker)
	})

	for key, reason := range map[string]string{v1alpha1.PinnedAnnotation: v1alpha1.ReasonPinned, v1alpha1.ExportAnnotation: v1alpha1.ReasonExported} {
		inParallel(t, reason+" holds until the annotation goes", func(s *test) {
			pool, picker := s.protectedPool()
			s.Update(pool, annotate(pool, key, "ClusterSet"))
			s.deleteHeld(picker, pool)
			s.AwaitCondition(pool, v1alpha1.ConditionInUse, reason)
			s.AwaitCondition(picker, v1alpha1.ConditionInUse, reason)
			s.Update(pool, func() { delete(pool.Annotations, key) })
			s.AwaitGone(pool, picker)
		})
	}

	inParallel(t, "a route that is retargeted lets go", func(s *test) {
		pool, _ := s.protectedPool()
		route := s.route("chat", pool)
		s.deleteHeld(pool)
		s.Update(route, func() { route.Spec.Rules = fixture.Rules(fixture.Pool(s.Namespace, "next", "")) })
		s.AwaitGone(pool)
	})

	inParallel(t, "a terminating route lets go", func(s *test) {
		pool, _ := s.protectedPool()
		route := fixture.HTTPRoute(s.Namespace, "chat", pool)
		route.Finalizers = []string{"example.com/slow"}
		s.Create(route)
		s.deleteHeld(pool)
		s.Delete(route)
		s.AwaitGone(pool)
	})

	for _, propagation := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		inParallel(t, "a route that only the pool owns goes with it, unless orphaned: "+string(propagation), func(s *test) {
			pool, _ := s.protectedPool()
			route := fixture.HTTPRoute(s.Namespace, "chat", pool)
			route.OwnerReferences = []metav1.OwnerReference{{
				APIVersion: "inference.networking.k8s.io/v1", Kind: "InferencePool", Name: pool.Name, UID: pool.UID, BlockOwnerDeletion: new(true),
			}}
			s.Create(route)
			s.Delete(pool, client.PropagationPolicy(propagation))
			if propagation == metav1.DeletePropagationOrphan {
				s.Await(pool, func(g Gomega) { g.Expect(pool.Finalizers).To(ConsistOf(v1alpha1.Finalizer)) })
				s.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
				s.Delete(route)
			}
			s.AwaitGone(pool, route)
		})
	}

	inParallel(t, "a route that names a picker Service holds it, and no other Service", func(s *test) {
		pool, picker := s.protectedPool()
		plain := fixture.Service(s.Namespace, "plain")
		s.Create(plain)
		s.UpdateStatus(plain, func() {
			plain.Status.Conditions = []metav1.Condition{{Type: "InUse", Status: "True", Reason: "SomeoneElses", LastTransitionTime: metav1.Now()}}
		})
		created := plain.DeepCopy()
		route := s.route("direct", picker, plain)
		s.deleteHeld(picker)
		s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse)
		s.Delete(route)
		s.AwaitGone(picker)
		s.Expect(s.Refresh(plain)).To(Succeed())
		s.Expect(plain.ResourceVersion).To(Equal(created.ResourceVersion))
	})

	inParallel(t, "500 routes give a bounded, ordered status", func(s *test) {
		pool, _ := s.protectedPool()
		var all []v1alpha1.RouteReference
		for i := range 500 {
			all = append(all, v1alpha1.RouteReference{Kind: "HTTPRoute", Namespace: s.Namespace, Name: fmt.Sprintf("route-%03d", i)})
		}
		for _, route := range slices.Backward(all) {
			s.route(route.Name, pool)
		}
		s.awaitStatus(pool, routeCount(500), HaveField("ReferencedBy", Equal(all[:32])))
		s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes).Message).To(HaveSuffix("route-002, and 497 more."))
		s.deleteHeld(pool)
		s.Expect(cluster.Client.DeleteAllOf(s.T.Context(), &gatewayv1.HTTPRoute{}, client.InNamespace(s.Namespace))).To(Succeed())
		s.AwaitGone(pool)
	})
}
