package picker

import (
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// The responses that let a part of the exchange pass unchanged. Streams share them.
var (
	passRequestTrailers = &extprocv3.ProcessingResponse{
		Response: &extprocv3.ProcessingResponse_RequestTrailers{RequestTrailers: &extprocv3.TrailersResponse{}},
	}
	passResponseHeaders = &extprocv3.ProcessingResponse{
		Response: &extprocv3.ProcessingResponse_ResponseHeaders{ResponseHeaders: &extprocv3.HeadersResponse{}},
	}
	passResponseTrailers = &extprocv3.ProcessingResponse{
		Response: &extprocv3.ProcessingResponse_ResponseTrailers{ResponseTrailers: &extprocv3.TrailersResponse{}},
	}
)

// routeToAll answers the request's headers with an ordered list of targets.
func routeToAll(targets []*target) *extprocv3.ProcessingResponse {
	if len(targets) == 1 {
		return targets[0].response()
	}
	texts := make([]string, len(targets))
	for i, target := range targets {
		texts[i] = target.text
	}
	return routeTo(strings.Join(texts, ","))
}

// routeTo names the destination both ways, since a proxy may read either.
func routeTo(destination string) *extprocv3.ProcessingResponse {
	header := &corev3.HeaderValueOption{
		Header: &corev3.HeaderValue{Key: destinationKey, RawValue: []byte(destination)},
		// A client that sends this header must not get to choose.
		AppendAction: corev3.HeaderValueOption_OVERWRITE_IF_EXISTS_OR_ADD,
	}
	return &extprocv3.ProcessingResponse{
		Response: &extprocv3.ProcessingResponse_RequestHeaders{RequestHeaders: &extprocv3.HeadersResponse{
			Response: &extprocv3.CommonResponse{
				ClearRouteCache: true,
				HeaderMutation:  &extprocv3.HeaderMutation{SetHeaders: []*corev3.HeaderValueOption{header}},
			},
		}},
		DynamicMetadata: &structpb.Struct{Fields: map[string]*structpb.Value{
			destinationNamespace: structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{
				destinationKey: structpb.NewStringValue(destination),
			}}),
		}},
	}
}

// preEncoded returns a message that is the same on the wire, and that costs one
// copy to send: protobuf writes unknown fields out as they are.
func preEncoded(response *extprocv3.ProcessingResponse) *extprocv3.ProcessingResponse {
	wire, err := proto.Marshal(response)
	if err != nil {
		return response // sending it will report the error
	}
	encoded := &extprocv3.ProcessingResponse{}
	encoded.ProtoReflect().SetUnknown(wire)
	return encoded
}

// unavailable has the proxy answer 503 itself.
func unavailable(within subset) *extprocv3.ProcessingResponse {
	reason := "the inference pool has no ready endpoint"
	if within != nil {
		reason += " in the requested subset"
	}
	return &extprocv3.ProcessingResponse{
		Response: &extprocv3.ProcessingResponse_ImmediateResponse{ImmediateResponse: &extprocv3.ImmediateResponse{
			Status:  &typev3.HttpStatus{Code: typev3.StatusCode_ServiceUnavailable},
			Body:    []byte(reason + "\n"),
			Details: "no_ready_endpoint",
		}},
	}
}

func streamedChunk(chunk []byte, endOfStream bool) *extprocv3.BodyResponse {
	return &extprocv3.BodyResponse{Response: &extprocv3.CommonResponse{BodyMutation: &extprocv3.BodyMutation{
		Mutation: &extprocv3.BodyMutation_StreamedResponse{
			StreamedResponse: &extprocv3.StreamedBodyResponse{Body: chunk, EndOfStream: endOfStream},
		},
	}}}
}

func forRequestBody(body *extprocv3.BodyResponse) *extprocv3.ProcessingResponse {
	return &extprocv3.ProcessingResponse{Response: &extprocv3.ProcessingResponse_RequestBody{RequestBody: body}}
}

func forResponseBody(body *extprocv3.BodyResponse) *extprocv3.ProcessingResponse {
	return &extprocv3.ProcessingResponse{Response: &extprocv3.ProcessingResponse_ResponseBody{ResponseBody: body}}
}
