package kinds

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/internal/text"
)

// Ref identifies an object. Its kind carries the API group.
type Ref struct {
	Kind      *Kind  `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String returns, for example, "InferencePool models/llama".
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind.String() + " " + r.Name
	}
	return r.Kind.String() + " " + r.Namespace + "/" + r.Name
}

// Arguments returns how kubectl names the object, for example "inferencepool/llama -n models".
// A name in a reference or a file can be any text, so it is quoted where a shell needs that.
func (r Ref) Arguments() string {
	object := text.ShellWord(r.Kind.forKubectl(r.Kind.Name) + "/" + r.Name)
	if r.Namespace == "" {
		return object
	}
	return object + " -n " + text.ShellWord(r.Namespace)
}

// Key returns the namespace and the name.
func (r Ref) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace, Name: r.Name}
}

// Compare orders references by kind, namespace and name.
func Compare(a, b Ref) int {
	if a.Kind != b.Kind {
		return cmp.Or(cmp.Compare(a.Kind.Name, b.Kind.Name), cmp.Compare(a.Kind.Group, b.Kind.Group))
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Siblings returns the command that lists the objects of the same kind and namespace.
func (r Ref) Siblings() string {
	return "kubectl get " + r.Kind.forKubectl(r.Kind.Plural) + " -n " + text.ShellWord(r.Namespace)
}
