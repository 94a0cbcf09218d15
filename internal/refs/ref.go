package refs

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Kind is the kind of an object. Each of these implies its API group.
type Kind string

// The kinds that take part in a reference.
const (
	KindPool      Kind = "InferencePool"
	KindService   Kind = "Service"
	KindHTTPRoute Kind = "HTTPRoute"
	KindGRPCRoute Kind = "GRPCRoute"
	KindGateway   Kind = "Gateway"
	KindGrant     Kind = "ReferenceGrant"
)

// Ref identifies an object.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

// String returns, for example, "InferencePool models/llama".
func (r Ref) String() string { return string(r.Kind) + " " + r.Namespace + "/" + r.Name }

// Arguments returns how kubectl names the object, for example "inferencepool/llama -n models".
func (r Ref) Arguments() string {
	return strings.ToLower(string(r.Kind)) + "/" + r.Name + " -n " + r.Namespace
}

// Key returns the namespace and the name.
func (r Ref) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// Compare orders references by kind, namespace and name.
func Compare(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
