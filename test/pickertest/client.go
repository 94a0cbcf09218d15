package pickertest

import (
	"context"
	"crypto/tls"
	"fmt"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// Client is one connection to a picker. It is safe for concurrent use.
type Client struct{ conn *grpc.ClientConn }

// AnyCertificate accepts a picker's self-signed certificate, as gateways do.
func AnyCertificate() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true} //nolint:gosec // the test's own picker, on loopback
}

// Dial returns a client of a loopback port, without TLS if security is nil. It connects on first use.
func Dial(port int, security *tls.Config) (*Client, error) {
	transport := insecure.NewCredentials()
	if security != nil {
		transport = credentials.NewTLS(security)
	}
	const retry = 20 * time.Millisecond
	conn, err := grpc.NewClient(fmt.Sprintf("passthrough:///127.0.0.1:%d", port), grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: retry, MaxDelay: retry}, MinConnectTimeout: 20 * time.Second}))
	if err != nil {
		return nil, err
	}
	return &Client{conn}, nil
}

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() }

func (c *Client) connected() bool {
	c.conn.Connect()
	return c.conn.GetState() == connectivity.Ready
}

// Health asks for the status of a health service.
func (c *Client) Health(ctx context.Context, service string) (healthv1.HealthCheckResponse_ServingStatus, error) {
	response, err := healthv1.NewHealthClient(c.conn).Check(ctx, &healthv1.HealthCheckRequest{Service: service})
	return response.GetStatus(), err
}

// Open starts the stream of one HTTP request. Cancelling ctx aborts it.
func (c *Client) Open(ctx context.Context) (*Stream, error) {
	stream, err := extprocv3.NewExternalProcessorClient(c.conn).Process(ctx)
	if err != nil {
		return nil, err
	}
	return &Stream{stream}, nil
}

// Pick makes a whole request without a body, and returns its destination:
// ip:port, or several with commas. A 503 is ErrUnavailable.
func (c *Client) Pick(ctx context.Context) (string, error) {
	return c.PickWith(ctx, RequestHeaders(true))
}

// PickWith is Pick with the given request headers.
func (c *Client) PickWith(ctx context.Context, headers *extprocv3.ProcessingRequest) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.Open(ctx)
	if err != nil {
		return "", err
	}
	destination, err := stream.Route(headers)
	if err != nil {
		return "", err
	}
	return destination, stream.Finish()
}
