package pickertest

import (
	"errors"
	"fmt"
	"io"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
)

// ErrUnavailable is a picker's order to answer 503.
var ErrUnavailable = errors.New("503 Service Unavailable")

// Stream is the proxy's side of one HTTP request.
type Stream struct {
	extprocv3.ExternalProcessor_ProcessClient
}

// Ask sends messages and returns the next answer.
func (s *Stream) Ask(messages ...*extprocv3.ProcessingRequest) (*extprocv3.ProcessingResponse, error) {
	for _, message := range messages {
		// EOF means that the picker has ended the stream, and Recv says how.
		if err := s.Send(message); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return s.Recv()
}

// Route sends messages and returns the destination in the next answer, whose
// header and metadata must agree.
func (s *Stream) Route(messages ...*extprocv3.ProcessingRequest) (string, error) {
	answer, err := s.Ask(messages...)
	if err != nil {
		return "", err
	}
	if answer.GetImmediateResponse().GetStatus().GetCode() == typev3.StatusCode_ServiceUnavailable {
		return "", fmt.Errorf("%w: %s", ErrUnavailable, answer.GetImmediateResponse().GetBody())
	}
	destination := answer.GetDynamicMetadata().GetFields()["envoy.lb"].GetStructValue().GetFields()[DestinationKey].GetStringValue()
	for _, set := range answer.GetRequestHeaders().GetResponse().GetHeaderMutation().GetSetHeaders() {
		if header := set.GetHeader(); header.GetKey() == DestinationKey && destination != "" && string(header.GetRawValue()) == destination {
			return destination, nil
		}
	}
	return "", fmt.Errorf("the answer does not name one destination as both header and metadata: %v", answer)
}

// ReadBody joins the streamed chunks of a request's or a response's body, up to the last.
func (s *Stream) ReadBody() ([]byte, error) {
	var body []byte
	for {
		answer, err := s.Recv()
		if err != nil {
			return nil, err
		}
		chunk := Chunk(answer)
		if chunk == nil {
			return nil, fmt.Errorf("the answer is no chunk of a body: %v", answer)
		}
		if body = append(body, chunk.GetBody()...); chunk.GetEndOfStream() {
			return body, nil
		}
	}
}

// Chunk returns the piece of a body that an answer carries, or nil.
func Chunk(answer *extprocv3.ProcessingResponse) *extprocv3.StreamedBodyResponse {
	body := answer.GetRequestBody()
	if body == nil {
		body = answer.GetResponseBody()
	}
	return body.GetResponse().GetBodyMutation().GetStreamedResponse()
}

// Finish ends the request, and waits until the picker has too.
func (s *Stream) Finish() error {
	if err := s.CloseSend(); err != nil {
		return err
	}
	answer, err := s.Recv()
	if err == nil {
		return fmt.Errorf("an answer to nothing: %v", answer)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
