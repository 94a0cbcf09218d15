package refs

import (
	"cmp"

	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
)

// Pool summarizes an InferencePool.
type Pool struct {
	Target

	Generation int64
	// Picker is what endpointPickerRef names, or nil.
	Picker  *Picker
	Spec    inferencev1.InferencePoolSpec
	Parents []inferencev1.ParentStatus
}

// Picker is a pool's reference to its endpoint picker.
type Picker struct {
	Ref

	Group string
	Port  int32
}

// PoolOf summarizes a pool. It applies the CRD's defaults, so it also reads manifests.
func PoolOf(pool *inferencev1.InferencePool) *Pool {
	summary := &Pool{Target: TargetOf(KindPool, pool), Generation: pool.Generation, Spec: pool.Spec, Parents: pool.Status.Parents}
	if ref := pool.Spec.EndpointPickerRef; ref != nil {
		summary.Picker = &Picker{
			Ref:   Ref{Kind: cmp.Or(Kind(ref.Kind), KindService), Namespace: pool.Namespace, Name: string(ref.Name)},
			Group: string(ptr.Deref(ref.Group, "")),
			Port:  int32(ptr.Deref(ref.Port, inferencev1.Port{}).Number),
		}
	}
	return summary
}

// PickerService returns the pool's picker, if it has one and that is a core Service.
func (p *Pool) PickerService() (Ref, bool) {
	if p.Picker == nil || p.Picker.Group != "" || p.Picker.Kind != KindService {
		return Ref{}, false
	}
	return p.Picker.Ref, true
}
