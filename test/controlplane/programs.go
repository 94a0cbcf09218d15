package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Path returns the absolute path of a file in this repository.
func Path(elements ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, elements...)...)
}

// Tool returns the path of a program such as kubectl or helm, fetching it if need be.
func Tool(ctx context.Context, name string) (string, error) {
	return output(ctx, Path("hack", "tool.sh"), name)
}

// Build compiles a program under cmd and returns its path. It uses the race
// detector if the caller was built with it.
func Build(ctx context.Context, name string) (string, error) {
	built.Lock()
	defer built.Unlock()
	program, args := Path("bin", name), []string{"build"}
	if raceDetector {
		program, args = Path("bin", "race", name), append(args, "-race")
	}
	if slices.Contains(built.names, name) {
		return program, nil
	}
	if _, err := output(ctx, "go", append(args, "-o", program, "./cmd/"+name)...); err != nil {
		return "", err
	}
	built.names = append(built.names, name)
	return program, nil
}

var built struct {
	sync.Mutex
	names []string
}

// CRD returns the path of an upstream CRD, given its plural name. Gateway API
// CRDs come from the experimental channel, which has the external-auth filter.
func CRD(ctx context.Context, plural string) (string, error) {
	module, file := "sigs.k8s.io/gateway-api", "experimental/gateway.networking.k8s.io_"+plural+".yaml"
	if plural == "inferencepools" {
		module, file = "sigs.k8s.io/gateway-api-inference-extension", "bases/inference.networking.k8s.io_inferencepools.yaml"
	}
	dir, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module)
	return filepath.Join(dir, "config", "crd", file), err
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = Path(), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}
