package harness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Traffic is 20 requests a second.
const (
	trafficWorkers  = 2
	trafficInterval = 100 * time.Millisecond
)

// Traffic waits until a route or a pool serves, and then keeps sending it requests.
func (s *Scenario) Traffic(target client.Object) *Load {
	s.T.Helper()
	s.AwaitAnswer(target)
	return s.Repeat("requests to "+target.GetName(), trafficWorkers, trafficInterval, func(ctx context.Context) error {
		_, err := s.cluster.request(ctx, target)
		return err
	})
}

// AwaitAnswer waits until a route or a pool answers a request.
func (s *Scenario) AwaitAnswer(target client.Object) {
	s.T.Helper()
	s.Eventually(s.Request).WithArguments(target).ShouldNot(BeEmpty())
}

// AwaitOutage waits until the gateway fails a request to a route or a pool.
func (s *Scenario) AwaitOutage(target client.Object) {
	s.T.Helper()
	s.Eventually(func() error {
		_, err := s.Request(target)
		return err
	}).Should(MatchError(HavePrefix("503")))
}

// Request sends one request to a route, or straight to a pool. It returns the name
// of the Pod that answered, or an error that says which link of the path is broken.
func (s *Scenario) Request(target client.Object) (string, error) {
	return s.cluster.request(s.T.Context(), target)
}

// request reaches the gateway through the API server, which works wherever the cluster runs.
// It is a plain POST, which no client library retries.
func (c *Cluster) request(ctx context.Context, target client.Object) (string, error) {
	var resource string
	switch target.(type) {
	case *gatewayv1.HTTPRoute:
		resource = "routes"
	case *inferencev1.InferencePool:
		resource = "pools"
	default:
		return "", fmt.Errorf("the gateway does not serve a %T", target)
	}
	address, err := url.JoinPath(c.api.Config.Host, "api/v1/namespaces", gatewayNamespace, "pods/gateway:8080/proxy",
		resource, target.GetNamespace(), target.GetName())
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	answer := strings.TrimSpace(string(body))
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, answer)
	}
	return answer, nil
}
