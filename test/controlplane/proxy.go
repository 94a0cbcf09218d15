package controlplane

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// Request is one call to the API server.
type Request struct {
	Verb, Resource, Subresource, Namespace, Name string
	DryRun                                       bool
}

// IsWrite reports whether the request could change something.
func (r Request) IsWrite() bool {
	return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" && !r.DryRun
}

// Interceptor handles a request in the API server's place. It calls next to pass the request on.
type Interceptor func(call Request, w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy stands between a client and the API server. It records requests, and
// can make caches late or answer for the server.
type Proxy struct {
	// Config reaches the API server through the proxy.
	Config *rest.Config

	server   *httptest.Server
	upstream http.Handler

	mu          sync.Mutex
	requests    []Request
	held        map[string]chan struct{}
	interceptor Interceptor
}

// NewProxy starts a proxy on loopback that uses the credentials in config.
func NewProxy(config *rest.Config) (*Proxy, error) {
	target, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	p := &Proxy{held: map[string]chan struct{}{}}
	p.upstream = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			if call := parse(response.Request); call.Verb == "watch" {
				response.Body = &heldBody{ReadCloser: response.Body, wait: func() error { return p.waitWhileHeld(response.Request.Context(), call.Resource) }}
			}
			return nil
		},
	}
	p.server = httptest.NewServer(http.HandlerFunc(p.serve))
	p.Config = &rest.Config{Host: p.server.URL, QPS: -1}
	return p, nil
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// HoldWatches keeps the watch events of some resources from the client until
// release is called. Gets and lists still go through.
func (p *Proxy) HoldWatches(resources ...string) (release func()) {
	gate := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, resource := range resources {
		p.held[resource] = gate
	}
	return sync.OnceFunc(func() { close(gate) })
}

// Intercept sends every later request to interceptor. Nil ends that.
func (p *Proxy) Intercept(interceptor Interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interceptor = interceptor
}

// Requests returns every request so far, in order.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	call := parse(r)
	p.mu.Lock()
	p.requests = append(p.requests, call)
	interceptor := p.interceptor
	p.mu.Unlock()
	if interceptor != nil {
		interceptor(call, w, r, p.upstream)
		return
	}
	p.upstream.ServeHTTP(w, r)
}

func (p *Proxy) waitWhileHeld(ctx context.Context, resource string) error {
	p.mu.Lock()
	gate := p.held[resource]
	p.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

var requestParser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func parse(r *http.Request) Request {
	info, err := requestParser.NewRequestInfo(r)
	if err != nil {
		return Request{Verb: r.Method}
	}
	return Request{Verb: info.Verb, Resource: info.Resource, Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name, DryRun: r.URL.Query().Has("dryRun")}
}

// heldBody waits after each read, so that a read already under way is held too.
type heldBody struct {
	io.ReadCloser

	wait func() error
}

func (b *heldBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if cut := b.wait(); cut != nil {
		return 0, cut // what was held is lost with the watch
	}
	return n, err
}
