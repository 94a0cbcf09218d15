package picker

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/poolwarden/poolwarden/test/pickertest"
)

func TestDrainLetsRequestsFinish(t *testing.T) {
	s := serve(t, 1, validOptions(t))
	s.expectHealth("envoy.service.ext_proc.v3.ExternalProcessor", "SERVING")
	stream, _ := s.begin(t.Context())

	s.terminate()
	s.expectHealth("readiness", "NOT_SERVING")
	s.expectHealth("liveness", "SERVING")
	s.Eventually(func() error { _, err := s.Pick(t.Context()); return err }).Should(HaveOccurred())
	s.Expect(stream.Send(pickertest.ResponseBody([]byte("last token"), true))).To(Succeed())
	s.Expect(stream.ReadBody()).To(BeEquivalentTo("last token"))
	s.Expect(stream.Finish()).To(Succeed())
	s.Expect(s.wait()).To(Succeed())
}

func TestDrainHasADeadline(t *testing.T) {
	options := validOptions(t)
	options.DrainTimeout = time.Millisecond
	s := serve(t, 1, options)
	stream, _ := s.begin(t.Context())
	s.terminate()
	s.Expect(s.wait()).To(Succeed())
	s.Expect(stream.Recv()).Error().To(MatchError(ContainSubstring("Unavailable")))
}

func TestCertificateIsReloaded(t *testing.T) {
	g, options := NewWithT(t), validOptions(t)
	options.CertPath = t.TempDir()
	issue := func() (pickTrustingIt func() (string, error)) {
		certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(cert.WriteCert(filepath.Join(options.CertPath, "tls.crt"), certificate)).To(Succeed())
		g.Expect(keyutil.WriteKey(filepath.Join(options.CertPath, "tls.key"), key)).To(Succeed())
		roots, err := cert.NewPoolFromBytes(certificate)
		g.Expect(err).NotTo(HaveOccurred())
		client, err := pickertest.Dial(int(options.GRPCPort), &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13})
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(client.Close)
		return func() (string, error) { return client.Pick(t.Context()) }
	}
	pick := issue()
	s := serve(t, 1, options)
	s.Expect(pick()).To(Equal(first))
	s.Eventually(issue()).Should(Equal(first))
}

func TestMetrics(t *testing.T) {
	options := validOptions(t)
	s := serve(t, 3, options)
	s.begin(t.Context())
	s.Expect(s.Pick(t.Context())).NotTo(BeEmpty())
	s.Expect(s.PickWith(t.Context(), pickertest.Subset())).Error().To(HaveOccurred())

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/metrics", options.MetricsPort), http.NoBody)
	s.Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	for _, line := range []string{`picks_total{result="picked"} 2`, `picks_total{result="unavailable"} 1`, "requests_in_flight 1", "ready_pods 3"} {
		s.Expect(page, err).To(ContainSubstring("poolwarden_picker_" + line + "\n"))
	}
}

func TestBadOptionsNameTheirFlag(t *testing.T) {
	g := NewWithT(t)
	g.Expect(validOptions(t).Validate()).To(Succeed())
	for want, spoil := range map[string]func(*Options){
		"--pool-name is required": func(o *Options) { o.Pool.Name = "" },
		`--pool-name "a/b"`:       func(o *Options) { o.Pool.Name = "a/b" },
		"--pool-namespace":        func(o *Options) { o.Pool.Namespace = "Models" },
		"--pool-group":            func(o *Options) { o.PoolGroup = "inference.networking.x-k8s.io" },
		"--bind-address":          func(o *Options) { o.BindAddress = "127.0.0.1:9002" },
		"--endpoint-source":       func(o *Options) { o.EndpointSource = "dns" },
		"--zone needs":            func(o *Options) { o.Zone = "east" },
		"--fallbacks 17":          func(o *Options) { o.Fallbacks = 17 },
		"--grpc-port":             func(o *Options) { o.GRPCPort = 0 },
		"--drain-timeout":         func(o *Options) { o.DrainTimeout = -1 },
		"--cert-path has no use":  func(o *Options) { o.CertPath, o.SecureServing = t.TempDir(), false },
		"--cert-path: open":       func(o *Options) { o.CertPath = t.TempDir() },
		"--metrics-port: listen":  func(o *Options) { o.MetricsPort = o.GRPCPort },
	} {
		options := validOptions(t)
		spoil(&options)
		err := options.Validate()
		if err == nil {
			err = Run(t.Context(), Clients{}, options)
		}
		g.Expect(err).To(MatchError(HavePrefix(want)))
	}
}
