package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

// buildWithoutMetricsFilter builds an operator that neither uses nor links the filter. It leaves the source as it is.
func (l *lab) buildWithoutMetricsFilter() (program string) {
	dir, original := l.T.TempDir(), controlplane.Path("internal", "operator", "manager.go")
	source, err := os.ReadFile(original)
	l.Expect(err).NotTo(HaveOccurred())
	program, changed, overlay := filepath.Join(dir, "poolwarden"), filepath.Join(dir, "manager.go"), filepath.Join(dir, "overlay.json")
	mentions := regexp.MustCompile(`(?m)^.*\bfilters[".].*$`)
	l.Expect(mentions.Match(source)).To(BeTrue(), "the filter is no longer set up in %s", original)
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: changed}})
	l.Expect(err, os.WriteFile(changed, mentions.ReplaceAll(source, nil), 0o600), os.WriteFile(overlay, replacements, 0o600)).To(Succeed())                       //nolint:gosec // both are in a directory of the benchmark's own
	printed, err := exec.CommandContext(l.ctx, "go", "-C", controlplane.Path(), "build", "-overlay", overlay, "-o", program, "./cmd/poolwarden").CombinedOutput() //nolint:gosec // The benchmark chose every path.
	l.Expect(err).NotTo(HaveOccurred(), "%s", printed)
	return program
}

// idleRSS returns the memory of an operator that has started on an empty cluster.
func (l *lab) idleRSS(program string) float64 {
	port := func() int {
		port, err := controlplane.FreePort(l.ctx)
		l.Expect(err).NotTo(HaveOccurred())
		return port
	}
	operator := &controlplane.Operator{ProbePort: port()}
	var err error
	operator.Process, err = controlplane.StartProcess(filepath.Join(l.Cluster.Dir, "idle.log"), program,
		"--kubeconfig="+l.Cluster.Kubeconfig, "--webhooks=false", "--leader-elect=false",
		fmt.Sprintf("--metrics-bind-address=127.0.0.1:%d", port()), fmt.Sprintf("--health-probe-bind-address=127.0.0.1:%d", operator.ProbePort))
	l.Expect(err).NotTo(HaveOccurred())
	defer operator.Kill()
	l.Expect(operator.WaitReady(l.ctx)).To(Succeed())
	l.rest()
	return l.mebibytes(operator.Process, "VmRSS")
}

// BenchmarkByHandMetricsFilter measures what it costs to authenticate and authorize those who read the metrics.
func BenchmarkByHandMetricsFilter(b *testing.B) {
	inLab(b, func(l *lab) {
		with, err := controlplane.Build(l.ctx, "poolwarden")
		l.Expect(err).NotTo(HaveOccurred())
		without := l.buildWithoutMetricsFilter()
		size := func(program string) float64 {
			info, err := os.Stat(program)
			l.Expect(err).NotTo(HaveOccurred())
			return float64(info.Size()) / (1 << 20)
		}
		const peer = "without the metrics filter"
		record(subject{work: "The program's size", peer: peer, unit: mebibytes}, size(with), size(without))
		for range *runs {
			record(subject{work: "RSS on an empty cluster", peer: peer, unit: mebibytes}, l.idleRSS(with), l.idleRSS(without))
		}
	})
}
