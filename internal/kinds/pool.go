package kinds

import (
	"cmp"

	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// PoolKind is the InferencePool.
var PoolKind = &Kind{
	Group: inferencev1.GroupName, Name: "InferencePool", Plural: "inferencepools", Versions: []string{"v1"}, Cached: true, Finalized: true,
	Guard: Guard{OnEdit: specChanged, Reads: []*Kind{PodKind}},
}

// Pools returns the kinds that are summarized as a Pool.
func Pools() []*Kind { return []*Kind{PoolKind, OldPoolKind} }

func init() {
	register(PoolKind, &inferencev1.InferencePool{}, &inferencev1.InferencePoolList{}, summarizePool)
}

// Pool summarizes an InferencePool.
type Pool struct {
	Object

	// Picker is what endpointPickerRef names, or nil.
	Picker   *Picker
	Selector Labels
	// Observed counts its endpoints. It is set only where a graph has been told to go by that.
	Observed *v1alpha1.EndpointCounts
	Spec     inferencev1.InferencePoolSpec
	Parents  []inferencev1.ParentStatus
}

// Picker is a pool's reference to its endpoint picker. Its kind is text, because it may be one that is not known here.
type Picker struct {
	Group, Kind, Name string
	Port              int32
}

// PoolOf summarizes a pool.
func PoolOf(pool *inferencev1.InferencePool) *Pool { return PoolKind.Summarize(pool).(*Pool) }

// summarizePool applies the CRD's defaults, so that it also reads manifests.
func summarizePool(meta Object, pool *inferencev1.InferencePool) *Pool {
	summary := &Pool{Object: meta, Selector: LabelsOf(pool.Spec.Selector.MatchLabels), Spec: pool.Spec, Parents: pool.Status.Parents}
	if ref := pool.Spec.EndpointPickerRef; ref != nil {
		summary.Picker = &Picker{
			Group: string(ptr.Deref(ref.Group, "")), Kind: cmp.Or(string(ref.Kind), ServiceKind.Name), Name: string(ref.Name),
			Port: int32(ptr.Deref(ref.Port, inferencev1.Port{}).Number),
		}
	}
	return summary
}

// PickerService returns the pool's picker, if it has one and that is a core Service that can be a picker.
func (p *Pool) PickerService() (Ref, bool) {
	if p.Picker == nil || p.Picker.Group != ServiceKind.Group || p.Picker.Kind != ServiceKind.Name {
		return Ref{}, false
	}
	service := ServiceKind.Ref(p.Namespace, p.Picker.Name)
	if ReservedFor(service) != "" {
		return Ref{}, false
	}
	return service, true
}

// TargetPorts returns the ports of the model servers.
func (p *Pool) TargetPorts() []int32 {
	ports := make([]int32, len(p.Spec.TargetPorts))
	for i, port := range p.Spec.TargetPorts {
		ports[i] = int32(port.Number)
	}
	return ports
}

// FailsOpen reports whether gateways go on without the picker when it does not answer.
func (p *Pool) FailsOpen() bool {
	return p.Spec.EndpointPickerRef != nil && p.Spec.EndpointPickerRef.FailureMode == inferencev1.EndpointPickerFailOpen
}

// Edges implements Node.
func (p *Pool) Edges() []Ref {
	edges := append(p.ownerEdges(), ShadowEdge(p.Namespace, v1alpha1.ShadowServiceName(p.Name)))
	if picker, ok := p.PickerService(); ok {
		edges = append(edges, picker)
	}
	return edges
}

// shadowService is not registered. It only keeps a pool's edge to its shadow Service apart from the edge to its picker.
var shadowService = &Kind{Name: "ShadowService"}

// ShadowEdge finds the pool whose shadow Service has this name.
func ShadowEdge(namespace, service string) Ref { return shadowService.Ref(namespace, service) }

// ParentsEdit changes poolwarden's entries in a pool's status.parents by index,
// so that other controllers' entries keep their order and any fields we do not know.
type ParentsEdit struct {
	Replace map[int]inferencev1.ParentStatus
	// Remove is in ascending order.
	Remove []int
	Append []inferencev1.ParentStatus
}

// Empty reports whether there is nothing to write.
func (e ParentsEdit) Empty() bool { return len(e.Replace)+len(e.Remove)+len(e.Append) == 0 }
