package picker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"k8s.io/klog/v2"
)

// Run serves picks until ctx ends, then lets the requests in flight finish.
// The options must be valid.
func Run(ctx context.Context, clients Clients, options Options) error {
	logger := klog.FromContext(ctx).WithValues("pool", options.Pool.String())
	ctx = klog.NewContext(ctx, logger)
	ports, err := listen(ctx, options)
	defer ports.close()
	if err != nil {
		return err
	}
	security, renewCertificate, err := transportSecurity(options)
	if err != nil {
		return err
	}

	probes := newProbes()
	follower := &follower{clients: clients, options: options, setReady: probes.setReady}
	metrics := newMetrics(follower.snapshot, clients.watches)
	memory := newMemoryGuard(options.MemoryLimit, metrics.overloaded)
	pickServer := newPickServer(security, &processor{balancer: &balancer{snapshot: follower.snapshot}, metrics: metrics, memory: memory, fallbacks: options.Fallbacks})
	healthServer := grpc.NewServer()
	healthv1.RegisterHealthServer(healthServer, probes.server)
	if options.HealthChecking {
		healthv1.RegisterHealthServer(pickServer, probes.server)
	}
	metricsServer := &http.Server{Handler: metrics.handler, ReadHeaderTimeout: 10 * time.Second}

	// The watches outlive ctx: a stream that is open during the drain may still need a pick.
	untilDrained, drained := context.WithCancel(context.WithoutCancel(ctx))
	defer drained()
	memory.measure(untilDrained)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { follower.run(untilDrained); return nil })
	group.Go(func() error { return renewCertificate(untilDrained) })
	group.Go(func() error { return unlessStopped(pickServer.Serve(guardedListener{ports.picks, memory})) })
	group.Go(func() error { return unlessStopped(healthServer.Serve(ports.health)) })
	if ports.metrics != nil {
		group.Go(func() error { return unlessStopped(metricsServer.Serve(ports.metrics)) })
	}
	logger.Info("Listening", "address", ports.picks.Addr().String(), "tls", options.SecureServing)

	<-ctx.Done()
	logger.Info("Draining", "timeout", options.DrainTimeout)
	probes.drain()
	deadline := time.AfterFunc(options.DrainTimeout, pickServer.Stop)
	pickServer.GracefulStop()
	if !deadline.Stop() {
		logger.Info("Cut off the streams that were still open at the drain timeout")
	}
	drained()
	healthServer.Stop()
	return errors.Join(metricsServer.Close(), group.Wait())
}

func newPickServer(security credentials.TransportCredentials, processor *processor) *grpc.Server {
	server := grpc.NewServer(
		grpc.Creds(security),
		// Every HTTP request is a stream. Reusing goroutines saves growing a new stack for each.
		grpc.NumStreamWorkers(128),
		// Fixed windows turn off the pings that estimate bandwidth, up to one for each message.
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(16<<20),
		// By default, gRPC hangs up on a proxy that pings more often than every five minutes.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		// A proxy that vanished must not leave its requests counted as in flight for hours.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute}),
	)
	extprocv3.RegisterExternalProcessorServer(server, processor)
	return server
}

func unlessStopped(err error) error {
	if errors.Is(err, grpc.ErrServerStopped) || errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

type listeners struct{ picks, health, metrics net.Listener }

// listen returns what it opened, also with an error.
func listen(ctx context.Context, options Options) (listeners, error) {
	var errs []error
	open := func(flag string, port uint16) net.Listener {
		if port == 0 {
			return nil
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(options.BindAddress, strconv.Itoa(int(port))))
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", flag, err))
		}
		return listener
	}
	opened := listeners{
		picks:   open("--grpc-port", options.GRPCPort),
		health:  open("--grpc-health-port", options.HealthPort),
		metrics: open("--metrics-port", options.MetricsPort),
	}
	return opened, errors.Join(errs...)
}

func (l listeners) close() {
	for _, listener := range []net.Listener{l.picks, l.health, l.metrics} {
		if listener != nil {
			_ = listener.Close() // its server has usually closed it already
		}
	}
}
