package picker

import (
	"testing"

	filterv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ext_proc/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/poolwarden/poolwarden/test/pickertest"
)

func TestDecodeLeavesOutOnlyTheHeaders(t *testing.T) {
	g := NewWithT(t)
	for _, message := range []*extprocv3.ProcessingRequest{
		pickertest.Subset(first), pickertest.ResponseHeaders(first), pickertest.RequestBody([]byte("prompt"), false), pickertest.ResponseBody(nil, true),
		{Request: &extprocv3.ProcessingRequest_ResponseTrailers{ResponseTrailers: &extprocv3.HttpTrailers{}}},
	} {
		message.ObservabilityMode, message.ProtocolConfig = true, &extprocv3.ProtocolConfiguration{RequestBodyMode: filterv3.ProcessingMode_BUFFERED}
		encoded, err := proto.Marshal(message)
		g.Expect(err).NotTo(HaveOccurred())
		decoded, err := decode(encoded)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(cmp.Diff(message, decoded, protocmp.Transform(), protocmp.IgnoreFields(&extprocv3.HttpHeaders{}, "headers"))).To(BeEmpty())
		_, err = decode(encoded[:len(encoded)-1])
		g.Expect(err).To(HaveOccurred())
	}
}
