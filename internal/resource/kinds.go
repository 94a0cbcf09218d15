package resource

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// Kind describes a kind whose objects have the Go type O.
type Kind[O Object] struct {
	group, plural string
	// versions all decode into O. The first one served is used.
	versions []string
	builtIn  bool
	object   O
	list     runtime.Object
}

// Name returns the plural name with its group, which is also the name of a CRD.
func (k Kind[O]) Name() string {
	if k.group == "" {
		return k.plural
	}
	return k.plural + "." + k.group
}

// The kinds that poolwarden reads.
var (
	Namespaces     = builtIn("", "namespaces", &corev1.Namespace{}, &corev1.NamespaceList{})
	Services       = builtIn("", "services", &corev1.Service{}, &corev1.ServiceList{})
	EndpointSlices = builtIn(discoveryv1.GroupName, "endpointslices", &discoveryv1.EndpointSlice{}, &discoveryv1.EndpointSliceList{})
	Pools          = custom(inferencev1.GroupName, "inferencepools", &inferencev1.InferencePool{}, &inferencev1.InferencePoolList{}, "v1")
	PoolUsages     = custom(v1alpha1.GroupName, "poolusages", &v1alpha1.PoolUsage{}, &v1alpha1.PoolUsageList{}, "v1alpha1")
	HTTPRoutes     = custom(gatewayv1.GroupName, "httproutes", &gatewayv1.HTTPRoute{}, &gatewayv1.HTTPRouteList{}, "v1", "v1beta1")
	GRPCRoutes     = custom(gatewayv1.GroupName, "grpcroutes", &gatewayv1.GRPCRoute{}, &gatewayv1.GRPCRouteList{}, "v1", "v1alpha2")
	Grants         = custom(gatewayv1.GroupName, "referencegrants", &gatewayv1.ReferenceGrant{}, &gatewayv1.ReferenceGrantList{}, "v1", "v1beta1")
	Gateways       = custom(gatewayv1.GroupName, "gateways", &gatewayv1.Gateway{}, &gatewayv1.GatewayList{}, "v1", "v1beta1")
)

func builtIn[O Object](group, plural string, object O, list runtime.Object) Kind[O] {
	return Kind[O]{group: group, plural: plural, versions: []string{"v1"}, builtIn: true, object: object, list: list}
}

func custom[O Object](group, plural string, object O, list runtime.Object, versions ...string) Kind[O] {
	return Kind[O]{group: group, plural: plural, versions: versions, object: object, list: list}
}
