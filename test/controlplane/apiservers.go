package controlplane

import (
	"net/http"
	"sync/atomic"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func newAPIServer(program, certDir string) *envtest.APIServer {
	// In a directory of envtest's own, the certificates would not outlast a restart.
	server := &envtest.APIServer{Path: program, CertDir: certDir}
	server.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s").
		// By default the issuer is the server's own address, and so no other would accept its tokens.
		Set("service-account-issuer", "https://kubernetes.default.svc").
		// The API server dials a webhook's cluster IP: keep even those on loopback.
		Set("service-cluster-ip-range", "127.16.0.0/16")
	return server
}

// APIServer returns the host and port of the cluster's API server.
func (c *Cluster) APIServer() string { return c.env.ControlPlane.APIServer.HostPort() }

// AddAPIServer starts another API server on the cluster's etcd, which accepts the same credentials as the first.
func (c *Cluster) AddAPIServer() (host string, stop func() error, err error) {
	first := c.env.ControlPlane.APIServer
	server := newAPIServer(first.Path, first.CertDir)
	server.EtcdURL, server.Authn, server.StartTimeout, server.StopTimeout = first.EtcdURL, first.Authn, first.StartTimeout, first.StopTimeout
	if err := server.Start(); err != nil {
		return "", nil, err
	}
	return server.HostPort(), server.Stop, nil
}

// Balanced returns a copy of config that sends its requests to each of some API servers in turn, as a load balancer might.
func Balanced(config *rest.Config, hosts ...string) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return &balancer{next: next, hosts: hosts} })
	return config
}

type balancer struct {
	next  http.RoundTripper
	hosts []string
	sent  atomic.Int64
}

func (b *balancer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Host = b.hosts[int(b.sent.Add(1))%len(b.hosts)]
	return b.next.RoundTrip(r)
}
