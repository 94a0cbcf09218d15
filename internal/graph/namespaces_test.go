package graph_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestPathNamespacesHasEachPartOfAPathThatCounts(t *testing.T) {
	first, second, third := fixture.Pool("models", "first", ""), fixture.Pool("models", "second", ""), fixture.Pool("models", "third", "")
	shared, closed := fixture.Pool("shared", "llama", ""), fixture.Pool("closed", "llama", "")
	attached := fixture.HTTPRoute("models", "attached", second)
	attached.Spec.ParentRefs = []gatewayv1.ParentReference{{Namespace: new(gatewayv1.Namespace("edge")), Name: "public"}, {Namespace: new(gatewayv1.Namespace("missing")), Name: "public"}}
	owner := fixture.Pool("owning", "llama", "")
	owner.UID = "owner"
	owned := fixture.HTTPRoute("owning", "owned", owner)
	owned.OwnerReferences = []metav1.OwnerReference{{UID: owner.UID}}
	var g graph.Memory
	g.Put(fixture.Nodes(
		first, second, third, shared, closed, attached, owner, owned, fixture.Gateway("edge", "public"),
		fixture.HTTPRoute("models", "plain", first),
		fixture.HTTPRoute("models", "outward", shared, closed), fixture.Grant("shared", "models", "models"),
		fixture.HTTPRoute("tenant", "granted", third), fixture.Grant("models", "tenant", "tenant"),
		fixture.HTTPRoute("stranger", "ungranted", first),
		fixture.Annotated(fixture.Pool("pinned", "llama", ""), v1alpha1.PinnedAnnotation, "in use elsewhere"),
		fixture.Pool("idle", "llama", ""),
	)...)
	NewWithT(t).Expect(graph.PathNamespaces(&g)).To(Equal([]string{"edge", "models", "owning", "pinned", "shared", "tenant"}))
}

func TestPathNamespacesHasTheGatewayOfEachRouteInANamespace(t *testing.T) {
	pool := fixture.Pool("models", "llama", "")
	var g graph.Memory
	g.Put(fixture.Nodes(pool)...)
	for _, edge := range []string{"inner", "outer"} {
		route := fixture.HTTPRoute("models", edge, pool)
		route.Spec.ParentRefs = []gatewayv1.ParentReference{{Namespace: new(gatewayv1.Namespace(edge)), Name: "public"}}
		g.Put(fixture.Nodes(route, fixture.Gateway(edge, "public"))...)
	}
	NewWithT(t).Expect(graph.PathNamespaces(&g)).To(Equal([]string{"inner", "models", "outer"}))
}
