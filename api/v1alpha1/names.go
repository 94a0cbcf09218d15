package v1alpha1

// Finalizer keeps a pool or a picker Service from disappearing while it is in use.
const Finalizer = "poolwarden.dev/in-use"

// Annotations that users set.
const (
	// ProtectionAnnotation chooses the Mode of a namespace, or of any object
	// on a serving path. On the InferencePool CRD, "none" lets the CRD be deleted.
	ProtectionAnnotation = "poolwarden.dev/protection"
	// PinnedAnnotation marks a pool as in use by something that is not a route.
	// Its value says what. On a route, it guards the route's own delete.
	PinnedAnnotation = "poolwarden.dev/pinned"
	// ExportAnnotation is how the inference extension offers a pool to other clusters.
	ExportAnnotation = "inference.networking.x-k8s.io/export"
	// GKEExportAnnotation is how GKE does that.
	GKEExportAnnotation = "networking.gke.io/export"
)

// RoleLabel marks the Services that poolwarden follows. Their EndpointSlices
// inherit it, so the API server can filter those too.
const RoleLabel = "poolwarden.dev/role"

// Values of RoleLabel.
const (
	RolePicker = "picker"
	RoleShadow = "shadow"
)

const (
	// FieldManager is the field manager of every write that poolwarden makes.
	FieldManager = "poolwarden"
	// ControllerName marks poolwarden's entries in a pool's status.parents.
	ControllerName = "poolwarden.dev/operator"
)

// Mode says what a delete does to an object that is in use.
// +kubebuilder:validation:Enum=strict;refuse;hold;none
type Mode string

const (
	// ModeStrict is ModeRefuse, and also rejects a request that would cut any other link of a serving path.
	ModeStrict Mode = "strict"
	// ModeRefuse rejects the delete.
	ModeRefuse Mode = "refuse"
	// ModeHold admits the delete, and keeps the object Terminating until its last user goes.
	ModeHold Mode = "hold"
	// ModeNone lets the object go, with a warning.
	ModeNone Mode = "none"
)
