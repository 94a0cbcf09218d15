package picker

import (
	"errors"
	"io"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// maxChunk keeps an answer within gRPC's buffers of 32 KiB. The next size is 1 MiB.
const maxChunk = 30 << 10

// processor is the ext_proc service. The proxy opens one stream for each HTTP request.
type processor struct {
	balancer  *balancer
	metrics   *metrics
	memory    *memoryGuard
	fallbacks int
}

func (p *processor) Process(stream extprocv3.ExternalProcessor_ProcessServer) error {
	if p.memory.full() {
		return p.memory.refuse()
	}
	wire, ok := grpc.ServerTransportStreamFromContext(stream.Context()).(wireStream)
	if !ok {
		return status.Error(codes.Internal, "this version of gRPC does not let the endpoint picker read its streams")
	}
	e := exchange{processor: p, stream: stream}
	defer e.finish()
	for {
		err := e.answerNext(wire)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// exchange is one HTTP request and its response.
type exchange struct {
	*processor

	stream extprocv3.ExternalProcessor_ProcessServer
	// modes comes with the first message, unless the proxy is an older one.
	modes *extprocv3.ProtocolConfiguration
	// load is where this request is counted, while it is in flight.
	load *load
}

// answerNext reads one message, once there is room for it, and answers it.
func (e *exchange) answerNext(wire wireStream) error {
	size, err := nextSize(wire)
	if err != nil {
		return err
	}
	if err := e.memory.reserve(e.stream.Context(), size); err != nil {
		return err
	}
	defer e.memory.release(size)
	message, err := readMessage(wire, size)
	if err != nil {
		return err
	}
	return e.answer(message)
}

// answer returns io.EOF if the exchange needs no more messages.
func (e *exchange) answer(message *extprocv3.ProcessingRequest) error {
	if message.GetObservabilityMode() {
		return nil // the proxy would ignore an answer
	}
	if modes := message.GetProtocolConfig(); modes != nil {
		e.modes = modes
	}
	switch part := message.GetRequest().(type) {
	case *extprocv3.ProcessingRequest_RequestHeaders:
		return e.route(message.GetMetadataContext())
	case *extprocv3.ProcessingRequest_RequestBody:
		return e.passBody(part.RequestBody, e.modes.GetRequestBodyMode(), forRequestBody)
	case *extprocv3.ProcessingRequest_RequestTrailers:
		return e.stream.Send(passRequestTrailers)
	case *extprocv3.ProcessingRequest_ResponseHeaders:
		if part.ResponseHeaders.GetEndOfStream() {
			e.finish()
		} else if served, ok := servedBy(message.GetMetadataContext()); ok && e.load != nil {
			e.load = e.balancer.move(e.load, served)
		}
		return e.stream.Send(passResponseHeaders)
	case *extprocv3.ProcessingRequest_ResponseBody:
		if part.ResponseBody.GetEndOfStream() {
			e.finish()
		}
		return e.passBody(part.ResponseBody, e.modes.GetResponseBodyMode(), forResponseBody)
	case *extprocv3.ProcessingRequest_ResponseTrailers:
		e.finish()
		return e.stream.Send(passResponseTrailers)
	default:
		return status.Error(codes.InvalidArgument, "the message has no headers, body or trailers")
	}
}

// route answers the headers at once. The choice does not depend on the body, so no body is ever buffered.
func (e *exchange) route(metadata *corev3.Metadata) error {
	e.finish() // a stream counts once, even if it repeats its headers
	within := subsetOf(metadata)
	var room [1 + maxFallbacks]*target
	targets := e.balancer.pick(within, room[:0:1+e.fallbacks])
	if len(targets) == 0 {
		e.metrics.unavailable.Inc()
		if err := e.stream.Send(unavailable(within)); err != nil {
			return err
		}
		return io.EOF
	}
	e.load = targets[0].load
	e.metrics.picked.Inc()
	e.metrics.inFlight.Inc()
	return e.stream.Send(routeToAll(targets))
}

// passBody lets a piece of a body through. In full-duplex mode, which the
// protocol prescribes, the proxy forwards only what it gets back. In the other
// modes it keeps the body, and takes such an answer for an error.
func (e *exchange) passBody(body *extprocv3.HttpBody, mode filterv3.ProcessingMode_BodySendMode, wrap func(*extprocv3.BodyResponse) *extprocv3.ProcessingResponse) error {
	if mode == filterv3.ProcessingMode_STREAMED || mode == filterv3.ProcessingMode_BUFFERED || mode == filterv3.ProcessingMode_BUFFERED_PARTIAL {
		return e.stream.Send(wrap(&extprocv3.BodyResponse{}))
	}
	rest := body.GetBody()
	for ; len(rest) > maxChunk; rest = rest[maxChunk:] {
		if err := e.stream.Send(wrap(streamedChunk(rest[:maxChunk], false))); err != nil {
			return err
		}
	}
	return e.stream.Send(wrap(streamedChunk(rest, body.GetEndOfStream())))
}

// finish stops counting the request as in flight.
func (e *exchange) finish() {
	if e.load != nil {
		e.load.Add(-1)
		e.load = nil
		e.metrics.inFlight.Dec()
	}
}
