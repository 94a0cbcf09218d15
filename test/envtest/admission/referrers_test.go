package admission

import (
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// referrer is a kind, and a spec of it in which %s is a reference.
type referrer struct {
	fixture.Custom

	spec string
}

func (r referrer) to(pool metav1.Object, namespace string) *unstructured.Unstructured {
	return r.New(namespace, "chat", fmt.Sprintf(r.spec, fixture.PoolReference(pool)))
}

var (
	aiGatewayRoute    = referrer{fixture.AIGatewayRoute, "{rules: [{backendRefs: [{name: openai}]}, {backendRefs: [%s]}]}"}
	agentgatewayModel = referrer{fixture.AgentgatewayModel, "{custom: {backendRef: %s}}"}
	tunnel            = referrer{fixture.Tunnel, "{far-ends: [{in: {name: web}}, {in: %s}]}"}
)

// plugin runs kubectl poolwarden in the story's namespace, and returns what it printed and its exit code.
func (s *story) plugin(stdin string, args ...string) (string, int) {
	s.T.Helper()
	program, err := controlplane.Build(s.T.Context(), "kubectl-poolwarden")
	s.Expect(err).NotTo(HaveOccurred())
	cmd := exec.CommandContext(s.T.Context(), program, append(args, "-n", s.Namespace, "--kubeconfig", cluster.Kubeconfig, "--cache-dir", s.T.TempDir())...)
	cmd.Stdin = strings.NewReader(stdin)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

// expectToCount takes a referrer through all that a route counts for.
func (s *story) expectToCount(r referrer) {
	s.T.Helper()
	p, team := fixture.NewPath(s.Namespace), s.NewNamespace().Name
	missing := r.to(fixture.Pool(s.Namespace, "missing", ""), s.Namespace)
	s.Eventually(func() []string { return s.alice.create(missing.DeepCopy(), client.DryRunAll).warnings }).Should(ContainElement(ContainSubstring("/missing does not exist")))

	s.setMode(v1alpha1.ModeStrict, s.namespace())
	s.createReady(slices.DeleteFunc(p.Objects(), func(object client.Object) bool { return object == p.Route })...)
	user, name := r.to(p.Pool, s.Namespace), r.Kind+" "+s.Namespace+"/chat"
	s.silent(s.alice.create(user))
	s.AwaitFinalizer(p.Service, p.Pool)
	s.refused(s.alice.delete(p.Service), name)
	s.awaitRefusal(p.Servers)
	record := scenario.PoolUsage(p.Pool)
	s.Await(record, func(g Gomega) {
		g.Expect(record.Status.ReferencedBy).To(ConsistOf(v1alpha1.RouteReference{Kind: r.Kind, Namespace: s.Namespace, Name: "chat"}))
	})
	out, _ := s.plugin("", "why", "inferencepool/llama")
	s.says(out, strings.ToLower(r.Kind), "refused")
	out, code := s.plugin(s.manifest(missing), "check", "-f", "-")
	s.Expect(code).To(Equal(1), out)
	s.says(out, "/missing does not exist")
	out, code = s.plugin(s.manifest(p.Servers), "plan", "--base", "-")
	s.Expect(code).To(Equal(1), out)
	s.says(strings.ToLower(out), strings.ToLower(r.Kind))
	out, code = s.plugin("", "why", r.Plural()+"/chat")
	s.Expect(code).To(BeZero(), out)

	// One in another namespace counts only with a grant for its own kind.
	s.runAdvice(s.adviceIn(s.alice.delete(p.Pool)))
	visitor, grant := r.to(p.Pool, team), fixture.Grant(s.Namespace, "team", team)
	s.Create(grant)
	s.warned(s.alice.create(visitor), "No ReferenceGrant")
	s.Expect(s.alice.delete(p.Pool, client.DryRunAll).err).NotTo(HaveOccurred())
	s.Update(grant, func() {
		grant.Spec.From[0].Group, grant.Spec.From[0].Kind = gatewayv1.Group(r.Group), gatewayv1.Kind(r.Kind)
	})
	s.setMode(v1alpha1.ModeHold, p.Pool)
	s.warned(s.alice.delete(p.Pool), "is held", team+"/chat")
	s.AwaitCondition(p.Pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
	s.Delete(visitor)
	s.AwaitGone(p.Pool)
}

func TestEachBuiltInReferrerCounts(t *testing.T) {
	for name, r := range map[string]referrer{
		"a backend's provider": {fixture.AgentgatewayBackend, "{ai: {provider: {custom: {backendRef: %s}}}}"},
		"a backend's groups":   {fixture.AgentgatewayBackend, "{ai: {groups: [{providers: [{openai: {}}, {custom: {backendRef: %s}}]}]}}"},
		"a model":              agentgatewayModel,
		"an AIGatewayRoute":    aiGatewayRoute,
	} {
		t.Run(name, func(t *testing.T) { together(t).expectToCount(r) })
	}
}

func TestAMadeUpReferrerNeedsOnlyItsEntry(t *testing.T) {
	s := alone(t)
	s.Expect(cluster.AllowReading(t.Context(), tunnel.Group, tunnel.Plural())).To(Succeed())
	proxy := s.proxy()
	s.serve(controlplane.OperatorOptions{Config: proxy.Config, Args: []string{fixture.TunnelReferrer}})
	s.expectToCount(tunnel)

	t.Log("with every kind installed, a delete takes one round of lists")
	s = newStory(t)
	pool := fixture.Annotated(fixture.Pool(s.Namespace, "llama", ""), v1alpha1.ProtectionAnnotation, "hold")
	user := tunnel.to(pool, s.Namespace)
	s.Create(pool, user)
	s.AwaitFinalizer(pool)
	lists := func() (resources []string) {
		for _, r := range proxy.Requests() {
			if r.Namespace == s.Namespace && r.Verb == "list" {
				resources = append(resources, r.Resource)
			}
		}
		return resources
	}
	round := []string{"httproutes", "grpcroutes", "referencegrants", "agentgatewaybackends", "agentgatewaymodels", "aigatewayroutes", "tunnels"}
	allSent := make(chan struct{})
	release := sync.OnceFunc(func() { close(allSent) })
	defer release()
	proxy.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		// No list is answered until all have been sent.
		if call.Namespace == s.Namespace && call.Verb == "list" {
			if len(lists()) >= len(round) {
				release()
			}
			<-allSent
		}
		next.ServeHTTP(w, r)
	})
	s.warned(s.alice.delete(pool, client.DryRunAll), "is held")
	s.Expect(lists()).To(ConsistOf(round))

	t.Log("and a release takes none")
	s.Delete(pool)
	s.Eventually(lists).Should(HaveLen(3*len(round)), "two deletes, and the start of the hold")
	s.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
	s.Delete(user)
	s.AwaitGone(pool)
	s.Expect(lists()).To(HaveLen(3 * len(round)))

	t.Log("a tenant finds the list, and is told what they may not read")
	s.Create(fixture.Pool(s.Namespace, "idle", ""))
	s.AwaitCondition(fixture.Pool(s.Namespace, "idle", ""), v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse)
	s.Kubectl("create", "role", "tenant", "--verb=get,list", "--resource=inferencepools.inference.networking.k8s.io,services,httproutes,grpcroutes,referencegrants,poolusages")
	s.Kubectl("create", "rolebinding", "tenant", "--role=tenant", "--user=tenant")
	s.Eventually(func(g Gomega) {
		for _, args := range [][]string{{"why", "inferencepool/idle"}, {"status"}} {
			out, code := s.plugin("", append(args, "--as=tenant")...)
			g.Expect(code).To(BeZero(), out)
			g.Expect(out).To(And(ContainSubstring("cannot list Tunnels in namespace"), ContainSubstring("cannot list AgentgatewayModels in namespace")))
		}
	}).Should(Succeed())
}

func (s *story) own(owner client.Object, objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Expect(controllerutil.SetControllerReference(owner, object, cluster.Client.Scheme())).To(Succeed())
	}
}

func TestHelmUninstallsAGeneratedRouteTwentyTimesInARow(t *testing.T) {
	s := together(t)
	for round := range 20 {
		m, generator := s.newModel(), fixture.AIGatewayRoute.New(s.Namespace, "chat", "{}")
		s.helmApply("install", "--set=route=false,aiGatewayRoute=true")
		s.AwaitFinalizer(m.service, m.pool)

		// Envoy AI Gateway copies the annotations. Its finalizer keeps the route for a while; without one, the garbage collector races Helm.
		lingers := round%2 == 0
		if s.Expect(s.Refresh(generator)).To(Succeed()); lingers {
			s.silent(s.alice.patch(generator, `{"metadata":{"finalizers":["aigateway.envoyproxy.io/finalizer"]}}`))
		}
		m.route.Annotations = generator.GetAnnotations()
		s.own(generator, m.route)
		s.Create(m.route)
		s.refused(s.alice.delete(m.pool), "AIGatewayRoute "+s.Namespace+"/chat")

		if out := s.helm("uninstall", "model"); lingers {
			s.says(out, "what generated its routes has been deleted")
			s.held(m.service, m.pool)
			s.silent(s.alice.patch(generator, dropFinalizers))
		}
		s.AwaitGone(m.service, m.pool, m.route, s.pickerDeployment())
	}
}

func TestStrictGuardsAnOldPoolAndAnLLMInferenceService(t *testing.T) {
	s := together(t)
	s.setMode(v1alpha1.ModeStrict, s.namespace())
	owner, old := fixture.LLMInferenceService.New(s.Namespace, "llama", "{}"), fixture.OldPoolOf(s.Namespace, "llama", "epp")
	s.Create(owner)
	m := s.newModel()
	m.route.Spec.Rules = fixture.Rules(old)
	s.own(owner, m.service, m.pool, old, m.route)
	s.Create(old)
	s.deploy(m)

	s.refused(s.alice.delete(m.service), "/chat")
	s.awaitRefusal(old)
	s.refused(s.alice.delete(old), "kubectl annotate --overwrite inferencepool.inference.networking.x-k8s.io/llama")
	out, _ := s.plugin("", "why", "inferencepool.inference.networking.x-k8s.io/llama")
	s.says(out, "/chat", "refused")
	s.silent(s.alice.delete(m.pool, client.DryRunAll))
	s.silent(s.alice.delete(owner, client.DryRunAll))

	outsider := agentgatewayModel.to(m.pool, s.Namespace)
	s.Create(outsider)
	s.awaitRefusal(owner)
	s.refused(s.alice.delete(owner), "AgentgatewayModel "+s.Namespace+"/chat")
	s.silent(s.alice.delete(owner, client.DryRunAll, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	s.Delete(outsider)
	s.silent(s.alice.delete(owner))
	s.AwaitGone(m.service, m.pool, old, m.route)
}

func TestThePickerOfAnOldPoolHasMetrics(t *testing.T) {
	s := together(t)
	old, picker := fixture.OldPoolOf(s.Namespace, "llama", "epp"), fixture.Service(s.Namespace, "epp")
	s.Create(old, picker, fixture.HTTPRoute(s.Namespace, "chat", old))
	labels := `kind="Service",name="epp",namespace="` + s.Namespace + `"`
	s.Eventually(s.counter).WithArguments(s.metricsOf(shared.operator), "poolwarden_in_use", labels).Should(BeEquivalentTo(1))
}

func TestAPoolThatGKEExportsIsInUse(t *testing.T) {
	s := together(t)
	pool := fixture.Annotated(fixture.Pool(s.Namespace, "llama", ""), "networking.gke.io/export", "True")
	s.Create(pool)
	s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonExported)
	s.runAdvice(s.adviceIn(s.alice.delete(pool)))
	s.silent(s.alice.delete(pool))
}

func TestAnAdmittedDeleteCountsUngrantedRoutes(t *testing.T) {
	s := together(t)
	pool, stranger := fixture.Pool(s.Namespace, "llama", ""), s.NewNamespace().Name
	s.Create(pool, fixture.HTTPRoute(stranger, "secret-a", pool), fixture.GRPCRoute(stranger, "secret-b", pool))
	s.Eventually(func() []string { return s.alice.delete(pool, client.DryRunAll).warnings }).Should(ConsistOf(And(
		ContainSubstring("by 2 routes with no ReferenceGrant. Some gateways serve"), Not(ContainSubstring("secret")), Not(ContainSubstring(stranger)))))
}
