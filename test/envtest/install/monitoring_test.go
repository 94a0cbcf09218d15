package install_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// testMonitoring needs a workload with a held pool, a refused one, and no ready endpoints.
func testMonitoring(t *testing.T, w *workload, operator *controlplane.Operator) { //nolint:thelper // a subtest's body
	s := scenario.New(t, cluster)
	monitoring := kustomized(s, "monitoring")
	const reader = "poolwarden-metrics-reader"
	binding := monitoring["ClusterRoleBinding/"+reader]
	s.Create(monitoring["ServiceAccount/"+reader], monitoring["Secret/"+reader], binding)
	defer s.Delete(binding)
	token := func(account string) string {
		return must(cluster.ServiceAccount(t.Context(), names.DefaultNamespace, account))(s).BearerToken
	}
	readerToken := token(reader)
	metrics := func() string {
		status, body := scrape(s, operator, readerToken)
		s.Expect(status).To(Equal(http.StatusOK), body)
		return body
	}

	s.Expect(readiness(s, operator)).To(ContainSubstring("[+]metrics ok"))
	status, _ := scrape(s, operator, "")
	s.Expect(status).To(Equal(http.StatusUnauthorized))
	status, _ = scrape(s, operator, token(names.ServiceAccount))
	s.Expect(status).To(Equal(http.StatusForbidden))

	// A pool's series and its picker's come with them, and go with them.
	pool, picker := fixture.Pool(s.Namespace, "brief", "brief-epp"), fixture.Service(s.Namespace, "brief-epp")
	route := fixture.HTTPRoute(s.Namespace, "brief", pool)
	s.Create(picker, pool, route)
	s.AwaitFinalizer(pool, picker)
	s.AwaitCondition(pool, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	s.Expect(cluster.Client.Delete(t.Context(), pool)).NotTo(Succeed())
	s.Expect(cluster.Client.Delete(t.Context(), picker)).NotTo(Succeed())
	for name, value := range map[string]int{"in_use": 1, "references": 1, "deletion_blocked": 1, "refusals_total": 1, "pool_ready": 0, "pool_ready_endpoints": 0} {
		s.Eventually(metrics).Should(ContainSubstring("poolwarden_%s{kind=\"InferencePool\",name=\"brief\",namespace=%q} %d\n", name, s.Namespace, value))
	}
	s.Eventually(metrics).Should(And(
		ContainSubstring(`poolwarden_pool_serving{kind="InferencePool",name="brief",namespace=%q,reason="SelectorMatchesNothing"} 0`, s.Namespace),
		ContainSubstring(`poolwarden_protection_mode{kind="Service",mode="refuse",name="brief-epp",namespace=%q} 1`, s.Namespace)))
	s.Expect(metrics()).NotTo(ContainSubstring("poolwarden_route_missing_pools"))
	s.Delete(route)
	s.Delete(pool)
	s.Delete(picker)
	s.Eventually(metrics).ShouldNot(ContainSubstring(s.Namespace))
	s.Eventually(metrics).Should(ContainSubstring(`poolwarden_release_duration_seconds_count{kind="InferencePool"} 1`))

	// A pool that is named only with weight 0 gets no request, and so is not missed.
	astray := fixture.HTTPRoute(s.Namespace, "astray", pool, fixture.Pool(s.Namespace, "next", ""))
	astray.Spec.Rules[0].BackendRefs[1].Weight = new(int32(0))
	s.Create(astray)
	s.Eventually(metrics).Should(ContainSubstring("poolwarden_route_missing_pools{kind=\"HTTPRoute\",name=\"astray\",namespace=%q} 1\n", s.Namespace))

	// One pool is left in none, one can get no finalizer, and one cannot lose it.
	open := fixture.Annotated(fixture.Pool(s.Namespace, "open", ""), v1alpha1.ProtectionAnnotation, "none")
	stuck, bare := fixture.Pool(s.Namespace, "stuck", ""), fixture.Pool(s.Namespace, "bare", "")
	s.Create(open, fixture.HTTPRoute(s.Namespace, "open", open), stuck)
	s.AwaitFinalizer(stuck)
	allow := s.RejectFinalizerChanges(stuck)
	s.Create(bare)
	s.Delete(stuck)
	s.Eventually(metrics).Should(And(ContainSubstring(`reason="ReleaseFailed"}`), ContainSubstring(`reason="FinalizerRejected"} 0`), ContainSubstring(`reason="ModeNone"} 0`)))

	for range 5 {
		s.Expect(cluster.Client.Delete(t.Context(), w.pool)).NotTo(Succeed())
	}
	exported := metrics()
	allow()
	s.AwaitGone(stuck)
	expectQueriesToFindData(s, exported, dashboardQueries(s))
	expectDocumented(s, "Metrics", matches(`(?m)^# TYPE (poolwarden_\w+)`, exported))

	// The API server's own metrics tell of calls that fail: closed for the delete, open for the create.
	s.Expect(cluster.RouteWebhooks(t.Context(), names.DefaultNamespace, must(controlplane.FreePort(t.Context()))(s))).To(Succeed())
	s.Eventually(func() error { return cluster.Client.Delete(t.Context(), w.pool) }).Should(MatchError(ContainSubstring("failed calling webhook")))
	s.Kubectl("create", "--dry-run=server", "-f", controlplane.Path("config", "samples", "pool.yaml"))
	var queries []string
	for _, rule := range alerts(s).Groups[0].Rules {
		switch rule.Alert {
		case "PoolwardenDown": // needs only what Prometheus itself records
		case "PoolwardenWebhookUnreachable":
			queries = append(queries, "count("+rule.Expr+") >= 2")
		default:
			queries = append(queries, rule.Expr)
		}
	}
	expectQueriesToFindData(s, exported+run(s, "kubectl", "get", "--raw=/metrics"), queries)
}

// readiness returns the result of each readiness check.
func readiness(s *scenario.Scenario, operator *controlplane.Operator) string {
	s.T.Helper()
	_, body := get(s, fmt.Sprintf("http://127.0.0.1:%d/readyz?verbose", operator.ProbePort), "")
	return body
}

// scrape connects as the ServiceMonitor tells Prometheus to.
func scrape(s *scenario.Scenario, operator *controlplane.Operator, token string) (int, string) {
	s.T.Helper()
	return get(s, fmt.Sprintf("https://127.0.0.1:%d/metrics", operator.MetricsPort), token)
}

func get(s *scenario.Scenario, url, token string) (int, string) {
	s.T.Helper()
	request := must(http.NewRequestWithContext(s.T.Context(), http.MethodGet, url, http.NoBody))(s)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // self-signed, on loopback
	response, err := transport.RoundTrip(request)
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(s))
}

// matches returns the first group of each match.
func matches(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
