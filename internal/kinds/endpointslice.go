package kinds

import (
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// EndpointSliceKind is the EndpointSlice. The operator caches only those of picker Services, which inherit their role label.
var EndpointSliceKind = &Kind{
	Group: discoveryv1.GroupName, Name: "EndpointSlice", Plural: "endpointslices", Versions: []string{"v1"},
	BuiltIn: true, Cached: true, CacheSelector: v1alpha1.RoleLabel + "=" + v1alpha1.RolePicker,
}

// EndpointSlice summarizes an EndpointSlice.
type EndpointSlice struct {
	Object

	Service   Ref
	Endpoints v1alpha1.EndpointCounts
}

func init() {
	register(EndpointSliceKind, &discoveryv1.EndpointSlice{}, &discoveryv1.EndpointSliceList{}, func(meta Object, slice *discoveryv1.EndpointSlice) *EndpointSlice {
		summary := &EndpointSlice{Object: meta, Service: ServiceKind.Ref(meta.Namespace, slice.Labels[discoveryv1.LabelServiceName])}
		for _, endpoint := range slice.Endpoints {
			summary.Endpoints.Total++
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				summary.Endpoints.Ready++
			}
		}
		return summary
	})
}

// Edges implements Node.
func (s *EndpointSlice) Edges() []Ref { return []Ref{s.Service} }
