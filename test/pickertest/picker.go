// Package pickertest starts endpoint pickers, ours or the upstream lwepp, and
// talks to them as a gateway does. It dials loopback only, and never the
// endpoints that are picked.
package pickertest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

// Program is an endpoint picker.
type Program string

const (
	// Poolwarden is `poolwarden picker`.
	Poolwarden Program = "poolwarden"
	// LWEPP is the inference extension's lightweight picker. It has no flag to keep it on loopback.
	LWEPP Program = "lwepp"
)

// Options says how to run a picker.
type Options struct {
	Program Program
	Pool    types.NamespacedName
	// Args are more flags.
	Args []string
	// Config is how it reaches the API server. Nil means as the administrator.
	Config *rest.Config
	// Plaintext turns TLS off, for the picker and for its Client.
	Plaintext bool
}

// Picker is a running picker, and a Client of it.
type Picker struct {
	*controlplane.Process
	*Client

	// Probes is connected to the health port.
	Probes                            *Client
	GRPCPort, HealthPort, MetricsPort int
}

// Start starts a picker and waits until it is ready, which takes an existing pool.
// A ready lwepp may not have seen the pool's Pods yet.
func Start(ctx context.Context, cluster *controlplane.Cluster, options Options) (*Picker, error) {
	picker, err := Launch(ctx, cluster, options)
	if err != nil {
		return nil, err
	}
	if err := picker.WaitReady(ctx); err != nil {
		picker.Close()
		return nil, err
	}
	return picker, nil
}

// Launch is Start without the wait.
func Launch(ctx context.Context, cluster *controlplane.Cluster, options Options) (*Picker, error) {
	program, args, err := options.Program.command(ctx)
	if err != nil {
		return nil, err
	}
	kubeconfig := cluster.Kubeconfig
	if options.Config != nil {
		if kubeconfig, err = cluster.WriteKubeconfig(options.Config); err != nil {
			return nil, err
		}
	}
	p := &Picker{}
	for flag, port := range map[string]*int{"grpc-port": &p.GRPCPort, "grpc-health-port": &p.HealthPort, "metrics-port": &p.MetricsPort} {
		if *port, err = controlplane.FreePort(ctx); err != nil {
			return nil, err
		}
		args = append(args, fmt.Sprintf("--%s=%d", flag, *port))
	}
	args = append(args, "--kubeconfig="+kubeconfig, "--pool-namespace="+options.Pool.Namespace, "--pool-name="+options.Pool.Name,
		fmt.Sprintf("--secure-serving=%t", !options.Plaintext))
	security := AnyCertificate()
	if options.Plaintext {
		security = nil
	}
	if p.Client, err = Dial(p.GRPCPort, security); err != nil {
		return nil, err
	}
	if p.Probes, err = Dial(p.HealthPort, nil); err != nil {
		return nil, err
	}
	logFile := filepath.Join(cluster.Dir, fmt.Sprintf("picker-%d.log", p.GRPCPort))
	if p.Process, err = controlplane.StartProcess(logFile, program, append(args, options.Args...)...); err != nil {
		return nil, err
	}
	return p, nil
}

func (p Program) command(ctx context.Context) (program string, args []string, err error) {
	switch p {
	case Poolwarden:
		program, err = controlplane.Build(ctx, "poolwarden")
		return program, []string{"picker", "--bind-address=127.0.0.1"}, err
	case LWEPP:
		program, err = controlplane.Tool(ctx, "lwepp")
		return program, nil, err
	default:
		return "", nil, fmt.Errorf("unknown picker %q", p)
	}
}

// WaitReady waits until the picker has its pool, and fails early if it exits.
func (p *Picker) WaitReady(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		select {
		case <-p.Exited():
			return false, errors.New("it exited")
		default:
			status, _ := p.Probes.Health(ctx, "inference-extension")
			return status == healthv1.HealthCheckResponse_SERVING && p.connected(), nil
		}
	})
	if err != nil {
		return fmt.Errorf("the picker did not become ready: %w\n%s", err, p.Log())
	}
	return nil
}

// Close ends the connections, and the process at once if it still runs.
func (p *Picker) Close() {
	p.Client.Close()
	p.Probes.Close()
	p.Kill()
}
