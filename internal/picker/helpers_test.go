package picker

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	inferencefake "sigs.k8s.io/gateway-api-inference-extension/client-go/clientset/versioned/fake"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())
	goleak.VerifyTestMain(m)
}

const first, second, third = "192.0.2.1:8000", "192.0.2.2:8000", "192.0.2.3:8000"

func validOptions(tb testing.TB) Options {
	tb.Helper()
	freePort := func() uint16 {
		port, err := controlplane.FreePort(tb.Context())
		NewWithT(tb).Expect(err).NotTo(HaveOccurred())
		return uint16(port) //nolint:gosec // a port fits
	}
	return Options{
		Pool: types.NamespacedName{Namespace: "models", Name: "llama"}, PoolGroup: inferencev1.GroupName, EndpointSource: FromPods,
		BindAddress: "127.0.0.1", GRPCPort: freePort(), HealthPort: freePort(), MetricsPort: freePort(),
		SecureServing: true, DrainTimeout: time.Minute, MemoryLimit: 1 << 30,
	}
}

// server is a picker that runs in the test's process.
type server struct {
	*WithT
	*pickertest.Client

	tb     testing.TB
	probes *pickertest.Client
	// terminate starts the drain, and wait returns what Run returned.
	terminate context.CancelFunc
	wait      func() error
}

// serve runs a picker for a pool with ready Pods at 192.0.2.1 and up.
func serve(tb testing.TB, pods int, options Options) *server {
	tb.Helper()
	kubernetes := fake.NewSimpleClientset()
	s := &server{WithT: NewWithT(tb), tb: tb}
	s.SetDefaultEventuallyTimeout(time.Minute)
	for i := 1; i <= pods; i++ {
		s.Expect(kubernetes.Tracker().Add(fixture.Pod("models", fmt.Sprint("llama-", i), "llama", fmt.Sprint("192.0.2.", i)))).To(Succeed())
	}
	ctx, terminate := context.WithCancel(tb.Context())
	result := make(chan error, 1)
	go func() {
		result <- Run(ctx, Clients{kubernetes, inferencefake.NewSimpleClientset(fixture.Pool("models", "llama", "")), &watchHealth{}}, options)
	}()
	s.terminate, s.wait = terminate, sync.OnceValue(func() error { return <-result })
	tb.Cleanup(func() { s.Expect(s.wait()).To(Succeed()) })

	var err error
	s.Client, err = pickertest.Dial(int(options.GRPCPort), pickertest.AnyCertificate())
	s.Expect(err).NotTo(HaveOccurred())
	tb.Cleanup(s.Close)
	s.probes, err = pickertest.Dial(int(options.HealthPort), nil)
	s.Expect(err).NotTo(HaveOccurred())
	tb.Cleanup(s.probes.Close)
	s.expectHealth("readiness", "SERVING")
	return s
}

func (s *server) expectHealth(service, status string) {
	s.tb.Helper()
	s.Eventually(s.probes.Health).WithArguments(s.tb.Context(), service).Should(WithTransform(fmt.Stringer.String, Equal(status)))
}

// begin starts a request and leaves it in flight.
func (s *server) begin(ctx context.Context) (*pickertest.Stream, string) {
	s.tb.Helper()
	stream, err := s.Open(ctx)
	s.Expect(err).NotTo(HaveOccurred())
	destination, err := stream.Route(pickertest.RequestHeaders(false))
	s.Expect(err).NotTo(HaveOccurred())
	return stream, destination
}

// picks returns the destinations of a round of requests that do not overlap.
func (s *server) picks() (map[string]bool, error) {
	picked := map[string]bool{}
	for range 6 {
		destination, err := s.Pick(s.tb.Context())
		if err != nil {
			return nil, err
		}
		picked[destination] = true
	}
	return picked, nil
}
