package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

// BenchmarkPlan judges a change to every picker of a fleet of models, from
// files alone. It compares CPU time, which other work on the machine hardly changes.
func BenchmarkPlan(b *testing.B) {
	pools := sized(1000)
	g := NewWithT(b)
	program, err := controlplane.Build(b.Context(), "kubectl-poolwarden")
	g.Expect(err).NotTo(HaveOccurred())
	sides := func(pools int) []string {
		return []string{writeFleet(b, pools, "v1", -1), writeFleet(b, pools, "v2", pools/2)}
	}

	fleet, twice := sides(pools), sides(2*pools)
	for range *runs {
		planned, peak := plan(b, program, fleet)
		doubled, _ := plan(b, program, twice)

		runtime.GC() // What was parsed before would leave the collector more room than plan has.
		var before, after syscall.Rusage
		g.Expect(syscall.Getrusage(syscall.RUSAGE_SELF, &before)).To(Succeed())
		_, _, err = manifest.ReadPaths(fleet, nil)
		g.Expect(errors.Join(err, syscall.Getrusage(syscall.RUSAGE_SELF, &after))).To(Succeed())
		parsing := time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())

		compare("`plan --offline`, 1,000 pools, 2,000 workloads and 5,000 routes on each side, CPU time", planned, "parsing them", parsing, atMost(1.5))
		limit("Its peak memory", peak, mebibytes, atMost(256))
		compare("The same with twice as many", doubled, "1,000 pools", planned, atMost(2.2))
	}
}

// plan compares two files, and returns the CPU time and the peak RSS that it took.
func plan(b *testing.B, program string, sides []string) (cpu time.Duration, peakMiB float64) {
	b.Helper()
	g := NewWithT(b)
	var printed strings.Builder
	command := exec.CommandContext(b.Context(), program, "plan", "--offline", "--base", sides[0], "-f", sides[1]) //nolint:gosec // The benchmark built the program and wrote the files.
	command.Stdout, command.Stderr = &printed, &printed
	g.Expect(command.Start()).To(Succeed())

	// The peak that Linux reports when a child exits is never below its parent's,
	// which earlier benchmarks have raised. So it is read while the child runs.
	g.Eventually(func() (running bool) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid))
		_, peak, running := strings.Cut(string(status), "VmHWM:")
		var kibibytes float64
		if _, err := fmt.Sscan(peak, &kibibytes); err == nil {
			peakMiB = kibibytes / 1024
		}
		return running
	}, time.Minute, 5*time.Millisecond).Should(BeFalse())

	g.Expect(command.Wait()).To(MatchError("exit status 1"), printed.String)
	g.Expect(printed.String()).To(HavePrefix("1 problem introduced"))
	g.Expect(peakMiB).To(BeNumerically(">", 0), "memory is read from Linux's /proc")
	return command.ProcessState.UserTime() + command.ProcessState.SystemTime(), peakMiB
}

// writeFleet writes the models of one namespace to a file. The pool of the model at broken has a typo in its selector.
func writeFleet(b *testing.B, pools int, tag string, broken int) string {
	b.Helper()
	var fleet strings.Builder
	for i := range pools {
		model := name("model", i)
		selected := model
		if i == broken {
			selected += "x"
		}
		fmt.Fprintf(&fleet, poolManifests, model, selected)
		fmt.Fprintf(&fleet, workloadManifest, model, "server:v1", "--port=8000", 8000)
		fmt.Fprintf(&fleet, workloadManifest, model+"-epp", "picker:"+tag, "--pool-name="+model, 9002)
		for route := range 5 {
			fmt.Fprintf(&fleet, routeManifest, name(model, route), model)
		}
	}
	path := filepath.Join(b.TempDir(), "fleet.yaml")
	NewWithT(b).Expect(os.WriteFile(path, []byte(fleet.String()), 0o600)).To(Succeed())
	return path
}

const poolManifests = `---
apiVersion: inference.networking.k8s.io/v1
kind: InferencePool
metadata:
  name: %[1]s
spec:
  selector:
    matchLabels:
      app: %[2]s
  targetPorts:
  - number: 8000
  endpointPickerRef:
    name: %[1]s-epp
    port:
      number: 9002
---
apiVersion: v1
kind: Service
metadata:
  name: %[1]s-epp
spec:
  selector:
    app: %[1]s-epp
  ports:
  - port: 9002
`

const workloadManifest = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
spec:
  replicas: 2
  selector:
    matchLabels:
      app: %[1]s
  template:
    metadata:
      labels:
        app: %[1]s
    spec:
      containers:
      - name: main
        image: example.com/%[2]s
        args:
        - %[3]s
        ports:
        - containerPort: %[4]d
`

const routeManifest = `---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: %[1]s
spec:
  parentRefs:
  - name: edge
  rules:
  - matches:
    - path:
        type: PathPrefix
        value: /%[1]s
    backendRefs:
    - group: inference.networking.k8s.io
      kind: InferencePool
      name: %[2]s
`
