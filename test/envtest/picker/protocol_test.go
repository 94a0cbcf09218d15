package picker_test

import (
	"bytes"
	"testing"

	. "github.com/onsi/gomega"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

func TestOneClientWorksWithBothPickers(t *testing.T) {
	for _, program := range []pickertest.Program{pickertest.Poolwarden, pickertest.LWEPP} {
		t.Run(string(program), func(t *testing.T) {
			w, ctx := newWorld(t), t.Context()
			unready := w.pod("unready", "llama", "192.0.2.8")
			unready.Status.Conditions = nil
			w.run(unready)
			w.run(w.pod("unrelated", "web", "192.0.2.9"))
			picker := w.start(pickertest.Options{Program: program, Args: []string{
				"--pool-group=inference.networking.k8s.io", "--health-checking", "--endpoint-target-ports=8000", "--zap-log-level=info",
			}})
			w.expectPicks(picker, endpointA, endpointB)
			w.Expect(picker.Health(ctx, "envoy.service.ext_proc.v3.ExternalProcessor")).To(Equal(healthv1.HealthCheckResponse_SERVING))

			for range 3 {
				w.Expect(picker.PickWith(ctx, pickertest.Subset(endpointB, "192.0.2.8:8000"))).To(Equal(endpointB))
			}
			w.Expect(picker.PickWith(ctx, pickertest.Subset("192.0.2.9:8000"))).Error().To(HaveOccurred())

			stream, err := picker.Open(ctx)
			w.Expect(err).NotTo(HaveOccurred())
			prompt := bytes.Repeat([]byte("0123456789"), 20_000)
			destination, err := stream.Route(pickertest.RequestHeaders(false), pickertest.RequestBody(prompt[:7], false), pickertest.RequestBody(prompt[7:], true))
			w.Expect(destination, err).To(BeElementOf(endpointA, endpointB))
			w.Expect(stream.ReadBody()).To(Equal(prompt))
			w.Expect(stream.Ask(pickertest.ResponseHeaders(destination))).To(HaveField("GetResponseHeaders()", Not(BeNil())))
			for i, token := range []string{"one", "by", "one"} {
				answer, err := stream.Ask(pickertest.ResponseBody([]byte(token), i == 2))
				w.Expect(pickertest.Chunk(answer), err).To(And(HaveField("Body", []byte(token)), HaveField("EndOfStream", i == 2)))
			}
			w.Expect(stream.Finish()).To(Succeed())

			w.Delete(w.pod("b", "", ""))
			w.run(fixture.Annotated(w.pod("c", "llama", "2001:db8::3"), "inference.networking.k8s.io/active-ports", "8001"))
			w.patch(w.pool, `{"spec":{"targetPorts":[{"number":8000},{"number":8001}]}}`)
			w.expectPicks(picker, endpointA, "192.0.2.1:8001", "[2001:db8::3]:8001")
		})
	}
}
