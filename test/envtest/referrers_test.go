package envtest

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// These are steps of TestCRDsComeAndGo, whose operator is configured with Tunnel.

func (o operator) otherReferrersComeAndGo(s *test) {
	s.Expect(o.requests(func(r controlplane.Request) bool {
		return slices.Contains([]string{"agentgatewaymodels", "agentgatewaybackends", "aigatewayroutes", "tunnels"}, r.Resource)
	})).To(BeEmpty(), "a kind that is not installed costs no request")

	pool, _ := s.protectedPool()
	s.Expect(s.Cluster.InstallCustom(s.T.Context(), fixture.AgentgatewayModel)).To(Succeed())
	s.Create(fixture.AgentgatewayModel.New(s.Namespace, "chat", "{custom: {backendRef: "+fixture.PoolReference(pool)+"}}"))
	s.awaitStatus(pool, routeCount(1))
	s.deleteHeld(pool)
	s.Delete(fixture.AgentgatewayModel.CRD())
	s.AwaitGone(pool)
}

func (o operator) onlyABuiltInReferrerIsSkipped(s *test) {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "poolwarden"}}
	s.Update(role, func() {
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.APIGroups, fixture.AIGatewayRoute.Group)
		})
	})
	s.Expect(s.Cluster.InstallCustom(s.T.Context(), fixture.AIGatewayRoute)).To(Succeed())
	s.Eventually(o.logged).WithArguments("is skipped", "get, list and watch", "aigatewayroutes.aigateway.envoyproxy.io").ShouldNot(BeEmpty())
	pool, _ := s.protectedPool()
	s.Delete(pool)
	s.AwaitGone(pool)

	pool = fixture.Pool(s.Namespace, "kept", "")
	s.Create(pool)
	s.AwaitFinalizer(pool)
	s.Expect(s.Cluster.InstallCustom(s.T.Context(), fixture.Tunnel)).To(Succeed())
	s.Expect(s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonUnreadable).Message).To(ContainSubstring("tunnels"))
	s.Delete(pool)
	s.Eventually(s.Events).WithArguments(pool, events.ReleaseFailed).ShouldNot(BeEmpty())
	s.expectHeld(pool)
	s.Expect(s.Cluster.AllowReading(s.T.Context(), fixture.Tunnel.Group, fixture.Tunnel.Plural())).To(Succeed())
	s.AwaitGone(pool)
}

// KServe writes two pools of one name, in two groups, on one picker.
func (o operator) aRouteMovesBetweenGroups(s *test) {
	s.Expect(s.Cluster.InstallCustom(s.T.Context(), fixture.OldPool)).To(Succeed())
	old, picker := fixture.OldPoolOf(s.Namespace, "llama", "epp"), fixture.Service(s.Namespace, "epp")
	s.Create(old, picker)
	route := s.route("chat", old)
	s.AwaitFinalizer(picker)
	s.deleteHeld(picker)
	s.Expect(s.Refresh(old)).To(Succeed())
	s.Expect(old.GetFinalizers()).To(BeEmpty())
	s.Expect(s.Refresh(scenario.PoolUsage(old))).To(MatchError(apierrors.IsNotFound, "NotFound"))

	pool := fixture.Pool(s.Namespace, "llama", "epp")
	s.Create(pool)
	s.awaitStatus(pool, HaveField("PoolUID", pool.UID), routeCount(0))

	// Each time, the cache still shows the route on the pool that has gone.
	release := o.hold(s.T.(*testing.T), "httproutes")
	s.Update(route, func() { route.Spec.Rules = fixture.Rules(pool) })
	s.Delete(old)
	o.awaitChecks(s, picker)
	s.expectHeld(picker)
	release()
	s.awaitStatus(pool, routeCount(1))

	release = o.hold(s.T.(*testing.T), "httproutes")
	old = fixture.OldPoolOf(s.Namespace, "llama", "epp")
	s.Create(old)
	s.Update(route, func() { route.Spec.Rules = fixture.Rules(old) })
	s.Update(pool, func() { pool.Spec.EndpointPickerRef = nil })
	o.awaitChecks(s, picker)
	s.expectHeld(picker)
	release()

	s.Delete(route)
	s.AwaitGone(picker)
}
