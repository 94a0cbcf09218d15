package v1alpha1

// Referrer describes a namespaced custom resource whose objects name pools, as routes do.
type Referrer struct {
	// group is the API group.
	Group string `json:"group"`
	// kind is the kind of the objects.
	Kind string `json:"kind"`
	// plural is the name of the resource.
	Plural string `json:"plural"`
	// versions are those in which the paths hold. The first that the cluster serves is read.
	// +listType=atomic
	Versions []string `json:"versions"`
	// backendRefs are the paths of the references, such as spec.rules[].backendRefs[].
	// Each reference has the fields of a Gateway API backendRef.
	// +listType=atomic
	BackendRefs []string `json:"backendRefs"`
	// defaultKind is what a reference with no kind names, if that is not a Service.
	// +optional
	DefaultKind string `json:"defaultKind,omitempty"`
}
