package faults

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// resource is the plural name of a kind.
type resource string

const (
	crds       resource = "customresourcedefinitions"
	namespaces resource = "namespaces"
	pools      resource = "inferencepools"
	services   resource = "services"
	httpRoutes resource = "httproutes"
	grpcRoutes resource = "grpcroutes"
	tlsRoutes  resource = "tlsroutes"
	grants     resource = "referencegrants"
	poolUsages resource = "poolusages"
	pods       resource = "pods"
	podSlices  resource = "endpointslices"

	gateways     resource = "gateways"
	deployments  resource = "deployments"
	statefulSets resource = "statefulsets"

	// The journal leaves out these, which are the operator's own.
	leases            resource = "leases"
	secrets           resource = "secrets"
	validatingConfigs resource = "validatingwebhookconfigurations"
	mutatingConfigs   resource = "mutatingwebhookconfigurations"
)

// The operator knows TLSRoutes only from its flags.
var routeKinds = []resource{httpRoutes, grpcRoutes, tlsRoutes}

var workloadKinds = []resource{deployments, statefulSets}

var kinds = map[resource]struct {
	name       string
	etcdPrefix string
	new        func() client.Object
}{
	crds:       {"CustomResourceDefinition", "apiextensions.k8s.io/customresourcedefinitions/", newOf[metav1.PartialObjectMetadata]},
	namespaces: {"Namespace", "namespaces/", newOf[corev1.Namespace]},
	pools:      {"InferencePool", "inference.networking.k8s.io/inferencepools/", newOf[inferencev1.InferencePool]},
	services:   {"Service", "services/specs/", newOf[corev1.Service]},
	httpRoutes: {"HTTPRoute", "gateway.networking.k8s.io/httproutes/", newOf[gatewayv1.HTTPRoute]},
	grpcRoutes: {"GRPCRoute", "gateway.networking.k8s.io/grpcroutes/", newOf[gatewayv1.GRPCRoute]},
	tlsRoutes:  {"TLSRoute", "gateway.networking.k8s.io/tlsroutes/", newOf[gatewayv1.TLSRoute]},
	grants:     {"ReferenceGrant", "gateway.networking.k8s.io/referencegrants/", newOf[gatewayv1.ReferenceGrant]},
	poolUsages: {"PoolUsage", "poolwarden.dev/poolusages/", newOf[v1alpha1.PoolUsage]},
	pods:       {"Pod", "pods/", newOf[corev1.Pod]},
	podSlices:  {"EndpointSlice", "endpointslices/", newOf[discoveryv1.EndpointSlice]},

	gateways:     {"Gateway", "gateway.networking.k8s.io/gateways/", newOf[gatewayv1.Gateway]},
	deployments:  {"Deployment", "deployments/", newOf[appsv1.Deployment]},
	statefulSets: {"StatefulSet", "statefulsets/", newOf[appsv1.StatefulSet]},
}

func newOf[T any, P interface {
	*T
	client.Object
}]() client.Object {
	return P(new(T))
}

// group and crdName are for pools, routes, grants and Gateways.
func (r resource) group() string {
	if r == pools {
		return inferencev1.GroupName
	}
	return gatewayv1.GroupName
}

func (r resource) crdName() string { return string(r) + "." + r.group() }

// world is the whole cluster at one etcd revision. It never changes.
type world struct {
	revision int64
	objects  map[resource]map[client.ObjectKey]client.Object
	// change is the write that led here.
	change change
}

// change is one write. A create has no before, and a removal has no after.
type change struct {
	resource      resource
	key           client.ObjectKey
	before, after client.Object
}

// with returns the world after an object is stored, or removed if it is nil.
func (w *world) with(revision int64, r resource, key client.ObjectKey, object client.Object) *world {
	ofKind := map[client.ObjectKey]client.Object{}
	maps.Copy(ofKind, w.objects[r])
	if ofKind[key] = object; object == nil {
		delete(ofKind, key)
	}
	next := &world{revision: revision, objects: maps.Clone(w.objects), change: change{r, key, w.objects[r][key], object}}
	next.objects[r] = ofKind
	return next
}

func (w *world) get(r resource, namespace, name string) client.Object {
	return w.objects[r][client.ObjectKey{Namespace: namespace, Name: name}]
}

// in returns the objects of a kind in one namespace.
func in[T client.Object](w *world, r resource, namespace string) (found []T) {
	for key, object := range w.objects[r] {
		if key.Namespace == namespace {
			found = append(found, object.(T))
		}
	}
	return found
}

func terminating(object client.Object) bool { return object.GetDeletionTimestamp() != nil }

func carries(object client.Object, finalizer string) bool {
	return object != nil && slices.Contains(object.GetFinalizers(), finalizer)
}
