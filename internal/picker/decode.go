package picker

import (
	"slices"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// These are field numbers of ProcessingRequest. The content is field 1 of both HttpHeaders and HttpBody.
const (
	requestHeadersField, responseHeadersField protowire.Number = 2, 3
	requestBodyField, responseBodyField       protowire.Number = 4, 5
	contentField                              protowire.Number = 1
)

// decode is proto.Unmarshal without its two great costs. It leaves out the
// HTTP headers, on which no pick depends, and it does not copy a body.
func decode(encoded []byte) (*extprocv3.ProcessingRequest, error) {
	message := &extprocv3.ProcessingRequest{}
	number, part, err := unmarshalExcept(encoded, message, requestHeadersField, responseHeadersField, requestBodyField, responseBodyField)
	switch number { //nolint:exhaustive // the other fields are decoded already
	case requestHeadersField:
		headers := &extprocv3.HttpHeaders{}
		_, _, err = unmarshalExcept(part, headers, contentField)
		message.Request = &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: headers}
	case responseHeadersField:
		headers := &extprocv3.HttpHeaders{}
		_, _, err = unmarshalExcept(part, headers, contentField)
		message.Request = &extprocv3.ProcessingRequest_ResponseHeaders{ResponseHeaders: headers}
	case requestBodyField:
		body := &extprocv3.HttpBody{}
		_, body.Body, err = unmarshalExcept(part, body, contentField)
		message.Request = &extprocv3.ProcessingRequest_RequestBody{RequestBody: body}
	case responseBodyField:
		body := &extprocv3.HttpBody{}
		_, body.Body, err = unmarshalExcept(part, body, contentField)
		message.Request = &extprocv3.ProcessingRequest_ResponseBody{ResponseBody: body}
	}
	return message, err
}

// unmarshalExcept decodes all fields but the given ones, and returns the last of those that is there.
func unmarshalExcept(encoded []byte, into proto.Message, except ...protowire.Number) (found protowire.Number, value []byte, err error) {
	for len(encoded) > 0 {
		number, wireType, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return 0, nil, protowire.ParseError(size)
		}
		if wireType == protowire.BytesType && slices.Contains(except, number) {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			value, _ = protowire.ConsumeBytes(encoded[tagSize:])
			found = number
		} else if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(encoded[:size], into); err != nil {
			return 0, nil, err
		}
		encoded = encoded[size:]
	}
	return found, value, nil
}
