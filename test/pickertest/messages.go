package pickertest

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// DestinationKey names the header and the metadata entry that carry a pick.
const DestinationKey = "x-gateway-destination-endpoint"

// RequestHeaders returns the headers of a completion request. A body follows unless endOfStream is set.
func RequestHeaders(endOfStream bool) *extprocv3.ProcessingRequest {
	return &extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: &extprocv3.HttpHeaders{
		EndOfStream: endOfStream,
		Headers: &corev3.HeaderMap{Headers: []*corev3.HeaderValue{
			{Key: ":method", RawValue: []byte("POST")},
			{Key: ":scheme", RawValue: []byte("https")},
			{Key: ":authority", RawValue: []byte("models.example.com")},
			{Key: ":path", RawValue: []byte("/v1/completions")},
			{Key: "content-type", RawValue: []byte("application/json")},
		}},
	}}}
}

// Subset returns the headers of a request without a body that may only go to the given endpoints.
func Subset(endpoints ...string) *extprocv3.ProcessingRequest {
	list := &structpb.ListValue{}
	for _, endpoint := range endpoints {
		list.Values = append(list.Values, structpb.NewStringValue(endpoint))
	}
	return SubsetValue(structpb.NewListValue(list))
}

// SubsetValue is Subset with a hint of any shape.
func SubsetValue(hint *structpb.Value) *extprocv3.ProcessingRequest {
	message := RequestHeaders(true)
	message.MetadataContext = metadata("envoy.lb.subset_hint", "x-gateway-destination-endpoint-subset", hint)
	return message
}

// RequestBody returns a piece of a request's body.
func RequestBody(chunk []byte, endOfStream bool) *extprocv3.ProcessingRequest {
	return &extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_RequestBody{RequestBody: &extprocv3.HttpBody{Body: chunk, EndOfStream: endOfStream}}}
}

// ResponseHeaders returns the headers of a response that came from the given endpoint, and has a body.
func ResponseHeaders(servedBy string) *extprocv3.ProcessingRequest {
	return &extprocv3.ProcessingRequest{
		Request: &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: &extprocv3.HttpHeaders{
			Headers: &corev3.HeaderMap{Headers: []*corev3.HeaderValue{{Key: ":status", RawValue: []byte("200")}}},
		}},
		MetadataContext: metadata("envoy.lb", "x-gateway-destination-endpoint-served", structpb.NewStringValue(servedBy)),
	}
}

// ResponseBody returns a piece of a response's body.
func ResponseBody(chunk []byte, endOfStream bool) *extprocv3.ProcessingRequest {
	return &extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_ResponseBody{ResponseBody: &extprocv3.HttpBody{Body: chunk, EndOfStream: endOfStream}}}
}

func metadata(namespace, key string, value *structpb.Value) *corev3.Metadata {
	return &corev3.Metadata{FilterMetadata: map[string]*structpb.Struct{namespace: {Fields: map[string]*structpb.Value{key: value}}}}
}
