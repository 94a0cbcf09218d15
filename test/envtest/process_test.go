package envtest

import (
	"context"
	"fmt"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
	wiring "github.com/poolwarden/poolwarden/internal/operator"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestABadStartIsOneLine(t *testing.T) {
	g := NewWithT(t)
	program, err := controlplane.Build(t.Context(), "poolwarden")
	g.Expect(err).NotTo(HaveOccurred())
	closedPort, err := controlplane.FreePort(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	unreachable, err := cluster.WriteKubeconfig(&rest.Config{Host: fmt.Sprintf("https://127.0.0.1:%d", closedPort)})
	g.Expect(err).NotTo(HaveOccurred())

	for argument, want := range map[string]string{
		"--default-protection=block":      "must be one of refuse|hold|none|strict",
		"--shadow-services=held":          "must be one of always|in-use|never",
		"--no-such-flag":                  "unknown flag: --no-such-flag",
		"clenup":                          `unknown command "clenup"`,
		"--namespace=Models":              `--namespace: "Models"`,
		"--gateway-controller-name=istio": `"istio" is not a controller name`,
		"--metrics-bind-address=8443":     `--metrics-bind-address: "8443" is not [HOST]:PORT`,
		"--kubeconfig=/no/such/file":      "/no/such/file",
		"--webhooks=false":                "cannot reach the cluster at https://127.0.0.1:",
	} {
		out, err := exec.CommandContext(t.Context(), program, "--kubeconfig="+unreachable, argument).CombinedOutput()
		g.Expect(err).To(MatchError("exit status 1"), argument)
		g.Expect(string(out)).To(And(MatchRegexp(`\Apoolwarden: [^\n]+\n\z`), ContainSubstring(want)), argument)
	}
}

func TestTheOperatorLeavesNoGoroutines(t *testing.T) {
	s := newTest(t)
	config, err := cluster.ServiceAccount(t.Context(), names.DefaultNamespace, names.ServiceAccount)
	s.Expect(err).NotTo(HaveOccurred())
	port, err := controlplane.FreePort(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	var options wiring.Options
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	options.AddFlags(flags)
	s.Expect(flags.Parse([]string{
		"--metrics-bind-address=0", "--health-probe-bind-address=0", fmt.Sprintf("--webhook-bind-address=127.0.0.1:%d", port),
		"--gateway-controller-name=" + gatewayController,
	})).To(Succeed())
	before := goleak.IgnoreCurrent()

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	config.QPS = -1
	go func() { stopped <- wiring.Run(ctx, config, &options) }()
	pool, _ := s.protectedPool()
	route := s.route("chat", pool)
	s.deleteHeld(pool)
	s.Delete(route)
	s.AwaitGone(pool)
	stop()
	s.Eventually(stopped).Should(Receive(BeNil()))

	// client-go shares idle connections across the process.
	s.Eventually(func() error {
		return goleak.Find(before, goleak.IgnoreAnyFunction("net/http.(*http2ClientConn).readLoop"), goleak.IgnoreAnyFunction("golang.org/x/net/http2.(*ClientConn).readLoop"))
	}).Should(Succeed())
}

func TestOnlyChangesThatMatterWakeAController(t *testing.T) {
	s := newTest(t)
	pool, sentinel := fixture.Pool(s.Namespace, "llama", ""), fixture.Pool(s.Namespace, "sentinel", "")
	web := fixture.Service(s.Namespace, "web")
	s.Create(pool, sentinel, web)

	_, cache := s.startCache()
	woken := make(chan string, 100)
	cache.OnUsageChange(func(ref kinds.Ref) {
		if ref.Namespace == s.Namespace {
			woken <- ref.Name
		}
	})
	s.Eventually(woken).Should(HaveLen(2)) // the pools that exist
	<-woken
	<-woken
	route := s.route("chat", pool)
	s.answer(route, "public", gatewayController, metav1.ConditionUnknown)
	s.route("first-sentinel", sentinel)
	s.Eventually(woken).Should(Receive(Equal(sentinel.Name)))

	s.UpdateStatus(route, func() { route.Status.Parents[0].Conditions[0].Status = metav1.ConditionTrue })
	s.Update(route, annotate(route, "example.com/note", "changes no reference"))
	s.route("unrelated", web)
	s.route("second-sentinel", sentinel)
	var next string
	s.Eventually(woken).Should(Receive(&next))
	s.Expect(next).To(Equal(sentinel.Name), "events of one kind arrive in order, so the changes before it woke nothing")
}

func TestAMistakenReferrerStopsTheStart(t *testing.T) {
	g := NewWithT(t)
	for entry, want := range map[string]string{
		"{kind: A, paths: []}":      `unknown field "paths"`,
		"{group: gateway, kind: A}": `(kind "A"): group "gateway" is not`,
		"{group: a.b, kind: route}": `kind "route" is not a kind`,
		"{group: a.b, kind: A}":     `plural "" is not`,
		"{group: a.b, kind: A, plural: as, versions: [v1], backendRefs: ['spec.rules[*]']}":                                      `"spec.rules[*]" is not a path`,
		"{group: example.com, kind: Tunnel, plural: tunnels, versions: [v1], backendRefs: [spec.to]}":                            "listed twice",
		"{group: networking.k8s.io, kind: Ingress, plural: ingress, versions: [v1], backendRefs: [spec.to]}":                     "its plural is ingresses",
		"{group: networking.k8s.io, kind: IngressClass, plural: ingressclasses, versions: [v1], backendRefs: [spec.parameters]}": "is not namespaced",
	} {
		process, err := cluster.LaunchOperator(t.Context(), controlplane.OperatorOptions{Args: []string{fixture.TunnelReferrer, "--referrer=" + entry}})
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(process.Kill)
		g.Eventually(process.Exited(), time.Minute).Should(BeClosed(), entry)
		g.Expect(process.Log()).To(And(MatchRegexp(`\Apoolwarden: --referrer number 2 [^\n]+\n\z`), ContainSubstring(want)))
	}
}
