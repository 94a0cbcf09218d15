package picker

import (
	"sync"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// readinessServices are the protocol's two names for readiness, and lwepp's.
var readinessServices = []string{"readiness", extprocv3.ExternalProcessor_ServiceDesc.ServiceName, "inference-extension"}

// probes is the gRPC health service. A pool without ready Pods leaves the picker
// ready: it is the picker that has to answer 503 then.
type probes struct {
	server *health.Server

	mu       sync.Mutex
	draining bool
}

func newProbes() *probes {
	p := &probes{server: health.NewServer()}
	p.server.SetServingStatus("liveness", healthv1.HealthCheckResponse_SERVING)
	p.setReady(false)
	return p
}

func (p *probes) setReady(ready bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := healthv1.HealthCheckResponse_NOT_SERVING
	if ready && !p.draining {
		status = healthv1.HealthCheckResponse_SERVING
	}
	for _, service := range readinessServices {
		p.server.SetServingStatus(service, status)
	}
}

// drain fails readiness for good. Liveness still passes, or the kubelet would cut the drain short.
func (p *probes) drain() {
	p.mu.Lock()
	p.draining = true
	p.mu.Unlock()
	p.setReady(false)
}
