package install_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/scenario"
)

type ruleFile struct {
	Groups []struct {
		Rules []struct {
			Alert string `json:"alert"`
			Expr  string `json:"expr"`
		} `json:"rules"`
	} `json:"groups"`
}

func alerts(s *scenario.Scenario) ruleFile {
	s.T.Helper()
	return decode[struct {
		Spec ruleFile `json:"spec"`
	}](s, kustomized(s, "monitoring")["PrometheusRule/poolwarden"]).Spec
}

func read(s *scenario.Scenario, path ...string) string {
	s.T.Helper()
	return string(must(os.ReadFile(controlplane.Path(path...)))(s))
}

func TestAlertRules(t *testing.T) {
	s := scenario.New(t, cluster)
	dir, cases := t.TempDir(), read(s, "config", "monitoring", "alerts_test.yaml")
	rules := must(json.Marshal(kustomized(s, "monitoring")["PrometheusRule/poolwarden"].Object["spec"]))(s)
	s.Expect(os.WriteFile(filepath.Join(dir, "rules.json"), rules, 0o600)).To(Succeed())
	s.Expect(os.WriteFile(filepath.Join(dir, "test.yaml"), []byte(cases), 0o600)).To(Succeed())
	run(s, "promtool", "check", "rules", "--lint-fatal", filepath.Join(dir, "rules.json"))
	run(s, "promtool", "test", "rules", filepath.Join(dir, "test.yaml"))

	for _, rule := range alerts(s).Groups[0].Rules {
		s.Expect(cases).To(ContainSubstring("alertname: " + rule.Alert))
		s.Expect(read(s, "docs", "runbook.md")).To(ContainSubstring("\n## " + rule.Alert + "\n"))
	}
}

func TestServiceMonitorLeadsToTheMetricsPort(t *testing.T) {
	s := scenario.New(t, cluster)
	objects := kustomized(s, "default", "monitoring")
	monitor := decode[struct {
		Spec struct {
			JobLabel  string               `json:"jobLabel"`
			Selector  metav1.LabelSelector `json:"selector"`
			Endpoints []struct {
				Port string `json:"port"`
			} `json:"endpoints"`
		} `json:"spec"`
	}](s, objects["ServiceMonitor/poolwarden"]).Spec
	service := decode[corev1.Service](s, objects["Service/poolwarden-metrics"])
	pod := decode[struct {
		Spec struct {
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}](s, objects["Deployment/poolwarden"]).Spec.Template

	s.Expect(labels.SelectorFromSet(monitor.Selector.MatchLabels).Matches(labels.Set(service.Labels))).To(BeTrue())
	s.Expect(service.Labels).To(HaveKeyWithValue(monitor.JobLabel, job))
	s.Expect(service.Spec.Ports[0].Name).To(Equal(monitor.Endpoints[0].Port))
	s.Expect(labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))).To(BeTrue())

	// Each container port is the default of the flag that opens it.
	help := must(poolwarden(s, cluster.Config, "--help"))(s)
	flags := map[string]string{service.Spec.Ports[0].TargetPort.StrVal: "metrics", "webhook": "webhook", "probes": "health-probe"}
	s.Expect(pod.Spec.Containers[0].Ports).To(HaveLen(len(flags)))
	for _, port := range pod.Spec.Containers[0].Ports {
		s.Expect(help).To(MatchRegexp(`--%s-bind-address .*default ":%d"`, flags[port.Name], port.ContainerPort))
	}
}

// dashboardQueries returns every query of the dashboard, with Grafana's variables filled in.
func dashboardQueries(s *scenario.Scenario) []string {
	s.T.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	s.Expect(json.Unmarshal([]byte(read(s, "config", "monitoring", "dashboard.json")), &dashboard)).To(Succeed())
	s.Expect(dashboard.Panels).NotTo(BeEmpty())
	var queries []string
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`).ReplaceAllString(variable.Query, `$1{$2!=""}`))
		}
	}
	for _, panel := range dashboard.Panels {
		s.Expect(panel.Targets).NotTo(BeEmpty(), panel.Title)
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$namespace", ".+", "$__rate_interval", "5m").Replace(target.Expr))
		}
	}
	return queries
}

const job = "poolwarden"

var sampleLine = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`)

// expectQueriesToFindData has Prometheus's engine run queries over a real scrape,
// replayed as series that appear an hour from now and last five minutes.
func expectQueriesToFindData(s *scenario.Scenario, scraped string, queries []string) {
	s.T.Helper()
	var test strings.Builder
	fmt.Fprintf(&test, "tests:\n- start_timestamp: %d\n  input_series:\n", time.Now().Unix())
	for _, sample := range sampleLine.FindAllStringSubmatch(scraped+"up 1\n", -1) {
		if name := sample[1]; strings.Contains(strings.Join(queries, " "), name) {
			fmt.Fprintf(&test, "  - {series: %q, values: _x60 %sx5}\n", fmt.Sprintf("%s{job=%q,%s}", name, job, sample[2]), sample[3])
		}
	}
	test.WriteString("  promql_expr_test:\n")
	for _, query := range queries {
		fmt.Fprintf(&test, "  - {expr: %q, eval_time: 65m, exp_samples: [{labels: '{}', value: 1}]}\n", "group("+query+")")
	}
	file := filepath.Join(s.T.TempDir(), "test.yaml")
	s.Expect(os.WriteFile(file, []byte(test.String()), 0o600)).To(Succeed())
	run(s, "promtool", "test", "rules", file)
}
