// Package admission tests the webhooks that ship in config, through a real API server and real clients.
//
// Tests that begin with together share one operator and run in parallel. Those
// that begin with alone run first, one at a time, and start their own.
package admission

import (
	"context"
	"errors"
	"flag"
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

var (
	cluster *controlplane.Cluster
	// webhookPort is where the API server sends reviews, whichever operator listens there.
	webhookPort int
	shared      sharedOperator
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait; the command line still wins
	scenario.Main(m, controlplane.Options{}, func(ctx context.Context, c *controlplane.Cluster) (_ func() error, err error) {
		cluster = c
		if webhookPort, err = controlplane.FreePort(ctx); err != nil {
			return nil, err
		}
		if err := c.InstallCustom(ctx, fixture.AgentgatewayBackend, fixture.AgentgatewayModel, fixture.AIGatewayRoute, fixture.OldPool, fixture.LLMInferenceService, fixture.Tunnel); err != nil {
			return nil, err
		}
		return shared.stop, errors.Join(c.Install(ctx), c.InstallWebhooks(ctx, webhookPort), c.Client.Create(ctx, fixture.Node()))
	})
}

type sharedOperator struct {
	mu       sync.Mutex
	operator *controlplane.Operator
}

func (o *sharedOperator) start(ctx context.Context) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.operator != nil {
		return nil
	}
	if o.operator, err = cluster.StartOperator(ctx, controlplane.OperatorOptions{WebhookPort: webhookPort}); err != nil {
		return err
	}
	return cluster.WaitForWebhooks(ctx)
}

func (o *sharedOperator) stop() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	operator := o.operator
	if o.operator = nil; operator == nil {
		return nil
	}
	return operator.Stop()
}

// together begins a parallel test of an operator with the default flags.
func together(t *testing.T) *story {
	t.Helper()
	t.Parallel()
	s := newStory(t)
	s.Expect(shared.start(t.Context())).To(Succeed())
	return s
}

// alone begins a test that has the cluster to itself, with no operator running.
func alone(t *testing.T) *story {
	t.Helper()
	s := newStory(t)
	s.Expect(shared.stop()).To(Succeed())
	return s
}

// start runs a replica until the test ends.
func (s *story) start(options controlplane.OperatorOptions) *controlplane.Operator {
	s.T.Helper()
	operator, err := cluster.StartOperator(s.T.Context(), options)
	s.Expect(err).NotTo(HaveOccurred())
	s.T.Cleanup(func() { s.Expect(operator.Stop()).To(Succeed()) })
	return operator
}

// serve runs the replica that gets the reviews.
func (s *story) serve(options controlplane.OperatorOptions) *controlplane.Operator {
	s.T.Helper()
	options.WebhookPort = webhookPort
	operator := s.start(options)
	s.Expect(cluster.WaitForWebhooks(s.T.Context())).To(Succeed())
	return operator
}

// proxy returns a proxy that has the operator's identity.
func (s *story) proxy() *controlplane.Proxy {
	s.T.Helper()
	config, err := cluster.ServiceAccount(s.T.Context(), names.DefaultNamespace, names.ServiceAccount)
	s.Expect(err).NotTo(HaveOccurred())
	proxy, err := controlplane.NewProxy(config)
	s.Expect(err).NotTo(HaveOccurred())
	s.T.Cleanup(proxy.Close)
	return proxy
}

// serveFromFollower starts a leader, and sends the reviews to a second replica behind a proxy.
func (s *story) serveFromFollower() (*controlplane.Operator, *controlplane.Proxy) {
	s.T.Helper()
	s.start(controlplane.OperatorOptions{})
	witness := fixture.Pool(s.Namespace, "leader-is-elected", "")
	s.Create(witness)
	s.AwaitFinalizer(witness)
	proxy := s.proxy()
	return s.serve(controlplane.OperatorOptions{Config: proxy.Config}), proxy
}
