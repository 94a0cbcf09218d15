package kinds

import (
	"cmp"

	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
)

// OldPoolGroup is the group of the InferencePool that preceded v1, a different resource.
const OldPoolGroup = "inference.networking.x-k8s.io"

// OldPoolKind is that InferencePool, which KServe still writes. It is a path to
// its picker Service, and gets no finalizer, PoolUsage or shadow Service.
var OldPoolKind = &Kind{
	Group: OldPoolGroup, Name: "InferencePool", Plural: "inferencepools", Versions: []string{"v1alpha2"}, Cached: true, Optional: true, Qualified: true,
	Guard: Guard{OnDelete: always, OnEdit: specChanged, Reads: []*Kind{PodKind}},
}

// oldPickerPort is what gateways assume where an extensionRef has no port.
const oldPickerPort = 9002

type oldPool = custom[struct {
	Selector         map[inferencev1.LabelKey]inferencev1.LabelValue `json:"selector"`
	TargetPortNumber inferencev1.PortNumber                          `json:"targetPortNumber"`
	ExtensionRef     *struct {
		Group       *inferencev1.Group                    `json:"group"`
		Kind        inferencev1.Kind                      `json:"kind"`
		Name        inferencev1.ObjectName                `json:"name"`
		PortNumber  inferencev1.PortNumber                `json:"portNumber"`
		FailureMode inferencev1.EndpointPickerFailureMode `json:"failureMode"`
	} `json:"extensionRef"`
}, struct{}]

func init() {
	registerCustom(OldPoolKind, func(meta Object, old *oldPool) *Pool {
		spec := inferencev1.InferencePoolSpec{
			Selector:    inferencev1.LabelSelector{MatchLabels: old.Spec.Selector},
			TargetPorts: []inferencev1.Port{{Number: old.Spec.TargetPortNumber}},
		}
		if ref := old.Spec.ExtensionRef; ref != nil {
			spec.EndpointPickerRef = &inferencev1.EndpointPickerRef{
				Group: ref.Group, Kind: ref.Kind, Name: ref.Name, FailureMode: ref.FailureMode,
				Port: &inferencev1.Port{Number: cmp.Or(ref.PortNumber, oldPickerPort)},
			}
		}
		return summarizePool(meta, &inferencev1.InferencePool{Spec: spec})
	})
}
