package picker

import (
	"context"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/poolwarden/poolwarden/test/pickertest"
)

func TestRequestCountsUntilItEnds(t *testing.T) {
	s := serve(t, 2, validOptions(t))
	ask := func(message *extprocv3.ProcessingRequest) func(*pickertest.Stream, context.CancelFunc) {
		return func(stream *pickertest.Stream, _ context.CancelFunc) {
			s.Expect(stream.Ask(message)).NotTo(BeNil())
		}
	}
	for name, end := range map[string]func(*pickertest.Stream, context.CancelFunc){
		"last chunk": ask(pickertest.ResponseBody(nil, true)),
		"trailers":   ask(&extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_ResponseTrailers{}}),
		"no body": ask(&extprocv3.ProcessingRequest{
			Request: &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: &extprocv3.HttpHeaders{EndOfStream: true}},
		}),
		"closed":  func(stream *pickertest.Stream, _ context.CancelFunc) { s.Expect(stream.Finish()).To(Succeed()) },
		"aborted": func(_ *pickertest.Stream, abort context.CancelFunc) { abort() },
	} {
		ctx, abort := context.WithCancel(t.Context())
		stream, busy := s.begin(ctx)
		s.Expect(s.picks()).NotTo(HaveKey(busy), name)
		end(stream, abort)
		s.Eventually(s.picks).Should(HaveLen(2), name)
		abort()
	}
}

func TestFallbacksAndTheEndpointThatServed(t *testing.T) {
	options := validOptions(t)
	options.Fallbacks = 5
	s := serve(t, 3, options)
	stream, list := s.begin(t.Context())
	order := strings.Split(list, ",")
	s.Expect(order).To(ConsistOf(first, second, third))
	s.Expect(s.picks()).To(And(Not(BeEmpty()), Not(HaveKey(Not(HaveSuffix(order[0]))))), "the busy endpoint comes last")

	s.Expect(stream.Ask(pickertest.ResponseHeaders(order[1]))).NotTo(BeNil())
	s.Expect(s.picks()).NotTo(HaveKey(Not(HaveSuffix(order[1]))), "the retry moved the load")
	s.Expect(s.PickWith(t.Context(), pickertest.Subset(second, second))).To(Equal(second))
}

func TestSubsetHints(t *testing.T) {
	s := serve(t, 3, validOptions(t))
	for name, test := range map[string]struct {
		hint *extprocv3.ProcessingRequest
		want string
	}{
		"list":             {pickertest.Subset("192.0.2.9:8000", third), third},
		"string":           {pickertest.SubsetValue(structpb.NewStringValue("nonsense, " + second)), second},
		"address alone":    {pickertest.Subset("192.0.2.1"), first},
		"empty":            {hint: pickertest.Subset()},
		"outside the pool": {hint: pickertest.Subset("192.0.2.9:8000")},
		"other ports":      {hint: pickertest.Subset("192.0.2.1:9000", "192.0.2.1:0")},
		"wrong type":       {hint: pickertest.SubsetValue(structpb.NewNumberValue(1))},
	} {
		for range 3 {
			destination, err := s.PickWith(t.Context(), test.hint)
			s.Expect(destination).To(Equal(test.want), name)
			if test.want == "" {
				s.Expect(err).To(MatchError(pickertest.ErrUnavailable), name)
			}
		}
	}
}

func TestEmptyPoolAnswers503(t *testing.T) {
	s := serve(t, 0, validOptions(t))
	s.Expect(s.Pick(t.Context())).Error().To(MatchError(pickertest.ErrUnavailable))
}

func TestBodiesAndTrailersPass(t *testing.T) {
	s := serve(t, 1, validOptions(t))
	duplex, _ := s.begin(t.Context())
	answer, err := duplex.Ask(pickertest.RequestBody(make([]byte, maxChunk+1), false))
	s.Expect(pickertest.Chunk(answer), err).To(HaveField("Body", HaveLen(maxChunk)))
	answer, err = duplex.Recv()
	s.Expect(pickertest.Chunk(answer), err).To(And(HaveField("Body", HaveLen(1)), HaveField("EndOfStream", false)))
	s.Expect(duplex.Ask(&extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_RequestTrailers{}})).To(HaveField("GetRequestTrailers()", Not(BeNil())))
	s.Expect(duplex.Ask(&extprocv3.ProcessingRequest{})).Error().To(MatchError(ContainSubstring("no headers, body or trailers")))

	buffered, err := s.Open(t.Context())
	s.Expect(err).NotTo(HaveOccurred())
	headers := pickertest.RequestHeaders(false)
	headers.ProtocolConfig = &extprocv3.ProtocolConfiguration{RequestBodyMode: filterv3.ProcessingMode_BUFFERED}
	answer, err = buffered.Ask(headers)
	s.Expect(answer.GetRequestHeaders().GetResponse().GetHeaderMutation().GetSetHeaders(), err).
		To(ConsistOf(HaveField("AppendAction", corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD)))
	answer, err = buffered.Ask(pickertest.RequestBody(make([]byte, 5<<20), true))
	s.Expect(answer.GetRequestBody(), err).To(And(Not(BeNil()), HaveField("Response", BeNil())))
}

func TestMessageOverTheLimitIsRefused(t *testing.T) {
	s := serve(t, 1, validOptions(t))
	stream, _ := s.begin(t.Context())
	s.Expect(stream.Ask(pickertest.RequestBody(make([]byte, maxMessage), true))).Error().To(MatchError(ContainSubstring("limit of 32 MiB")))
}

// BenchmarkRequest includes the client, and TLS over loopback.
func BenchmarkRequest(b *testing.B) {
	s := serve(b, 100, validOptions(b))
	b.ReportAllocs()
	b.SetParallelism(8)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := s.Pick(b.Context()); err != nil {
				b.Error(err)
			}
		}
	})
}
