package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/internal/names"
)

// OperatorOptions says how to run one replica of the operator.
type OperatorOptions struct {
	// Args are its flags. The kubeconfig and the loopback addresses follow them, and so win.
	Args []string
	// Config is how it reaches the API server. Nil means directly, as its own ServiceAccount.
	Config *rest.Config
	// WebhookPort is where it serves webhooks. Zero means a free port.
	WebhookPort int
	// LogFile receives its output. Empty means a file in the cluster's directory.
	LogFile string
}

// Operator is a running bin/poolwarden.
type Operator struct {
	*Process

	WebhookPort, MetricsPort, ProbePort int
}

// StartOperator builds and starts the operator, and waits until it is ready.
func (c *Cluster) StartOperator(ctx context.Context, options OperatorOptions) (*Operator, error) {
	operator, err := c.LaunchOperator(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := operator.WaitReady(ctx); err != nil {
		operator.Kill()
		return nil, err
	}
	return operator, nil
}

// LaunchOperator is StartOperator without the wait.
func (c *Cluster) LaunchOperator(ctx context.Context, options OperatorOptions) (*Operator, error) {
	program, err := Build(ctx, "poolwarden")
	if err != nil {
		return nil, err
	}
	if options.Config == nil {
		if options.Config, err = c.ServiceAccount(ctx, names.DefaultNamespace, names.ServiceAccount); err != nil {
			return nil, err
		}
	}
	kubeconfig, err := c.WriteKubeconfig(options.Config)
	if err != nil {
		return nil, err
	}
	o := &Operator{WebhookPort: options.WebhookPort}
	for _, port := range []*int{&o.WebhookPort, &o.MetricsPort, &o.ProbePort} {
		if *port == 0 {
			if *port, err = FreePort(ctx); err != nil {
				return nil, err
			}
		}
	}
	logFile := cmp.Or(options.LogFile, filepath.Join(c.Dir, fmt.Sprintf("poolwarden-%d.log", o.ProbePort)))
	o.Process, err = StartProcess(logFile, program, append(append([]string{}, options.Args...),
		"--kubeconfig="+kubeconfig,
		fmt.Sprintf("--webhook-bind-address=127.0.0.1:%d", o.WebhookPort),
		fmt.Sprintf("--metrics-bind-address=127.0.0.1:%d", o.MetricsPort),
		fmt.Sprintf("--health-probe-bind-address=127.0.0.1:%d", o.ProbePort))...)
	return o, err
}

// Ready reports whether the readiness probe passes.
func (o *Operator) Ready(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/readyz", o.ProbePort), http.NoBody)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// WaitReady waits until the readiness probe passes, and fails early if the operator exits.
func (o *Operator) WaitReady(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		select {
		case <-o.Exited():
			return false, errors.New("it exited")
		default:
			return o.Ready(ctx), nil
		}
	})
	if err != nil {
		return fmt.Errorf("the operator did not become ready: %w\n%s", err, o.logTail())
	}
	return nil
}
