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
	plan := func(sides []string) *syscall.Rusage {
		command := exec.CommandContext(b.Context(), program, "plan", "--offline", "--base", sides[0], "-f", sides[1]) //nolint:gosec // The benchmark built the program and wrote the files.
		printed, _ := command.CombinedOutput()
		g.Expect(command.ProcessState.ExitCode()).To(Equal(1), "%s", printed)
		g.Expect(string(printed)).To(HavePrefix("1 problem introduced"))
		return command.ProcessState.SysUsage().(*syscall.Rusage)
	}
	cpu := func(usage *syscall.Rusage) time.Duration {
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}

	fleet, twice := sides(pools), sides(2*pools)
	// Linux starts a child's peak memory at its parent's, so every plan runs before this process has parsed anything.
	var planned, doubled []*syscall.Rusage
	for range *runs {
		planned, doubled = append(planned, plan(fleet)), append(doubled, plan(twice))
	}
	for run := range *runs {
		runtime.GC() // What was parsed before would leave the collector more room than plan has.
		var before, after syscall.Rusage
		g.Expect(syscall.Getrusage(syscall.RUSAGE_SELF, &before)).To(Succeed())
		_, _, err = manifest.ReadPaths(fleet, nil)
		g.Expect(errors.Join(err, syscall.Getrusage(syscall.RUSAGE_SELF, &after))).To(Succeed())

		compare("`plan --offline`, 1,000 pools, 2,000 workloads and 5,000 routes on each side, CPU time", cpu(planned[run]), "parsing them", cpu(&after)-cpu(&before), atMost(1.5))
		limit("Its peak memory", float64(planned[run].Maxrss)/1024, mebibytes, atMost(256)) // Linux counts in KiB.
		compare("The same with twice as many", cpu(doubled[run]), "1,000 pools", cpu(planned[run]), atMost(2.2))
	}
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
