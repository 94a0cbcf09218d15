package picker

import (
	"net/netip"
	"strings"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/types/known/structpb"
)

// Names from the Endpoint Picker Protocol.
const (
	subsetNamespace      = "envoy.lb.subset_hint"
	subsetKey            = "x-gateway-destination-endpoint-subset"
	destinationNamespace = "envoy.lb"
	destinationKey       = "x-gateway-destination-endpoint"
	servedKey            = "x-gateway-destination-endpoint-served"
)

// subset lists the endpoints that a request may go to. Nil allows all, and empty none.
type subset []netip.AddrPort

// anyPort stands for every port of an address in a subset.
const anyPort = 0

// subsetOf reads the proxy's subset hint: a list, or one string with commas, as
// Envoy's header-to-metadata filter makes. What cannot be read allows nothing,
// so a bad hint never widens the choice.
func subsetOf(metadata *corev3.Metadata) subset {
	hint, ok := metadata.GetFilterMetadata()[subsetNamespace].GetFields()[subsetKey]
	if !ok {
		return nil
	}
	values := []*structpb.Value{hint}
	if list := hint.GetListValue(); list != nil {
		values = list.GetValues()
	}
	allowed := make(subset, 0, len(values))
	for _, value := range values {
		for item := range strings.SplitSeq(value.GetStringValue(), ",") {
			item = strings.TrimSpace(item)
			if endpoint, err := netip.ParseAddrPort(item); err == nil && endpoint.Port() != anyPort {
				allowed = append(allowed, endpoint)
			} else if address, err := netip.ParseAddr(item); err == nil {
				allowed = append(allowed, netip.AddrPortFrom(address, anyPort))
			}
		}
	}
	return allowed
}

// servedBy reads which endpoint answered, which after a retry is not the first choice.
func servedBy(metadata *corev3.Metadata) (netip.AddrPort, bool) {
	served, ok := metadata.GetFilterMetadata()[destinationNamespace].GetFields()[servedKey]
	if !ok {
		return netip.AddrPort{}, false
	}
	endpoint, err := netip.ParseAddrPort(served.GetStringValue())
	return endpoint, err == nil
}
