package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// MaxListed caps the lists in a PoolUsage's status.
const MaxListed = 32

// MaxProblems caps the problems in a PoolUsage's status.
const MaxProblems = 8

// PoolUsage reports who uses the InferencePool of the same name, whether its
// deletion is blocked, and whether it can serve. poolwarden creates, updates and
// deletes it; there is nothing in it to edit.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=pu
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name="In-Use",type=string,JSONPath=`.status.conditions[?(@.type=="InUse")].status`
// +kubebuilder:printcolumn:name="Routes",type=integer,JSONPath=`.status.referenceCount`
// +kubebuilder:printcolumn:name="Blocked",type=string,JSONPath=`.status.conditions[?(@.type=="DeletionBlocked")].status`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Endpoints",type=integer,JSONPath=`.status.endpoints.ready`,priority=1
// +kubebuilder:printcolumn:name="Picker",type=string,JSONPath=`.status.picker.name`,priority=1
// +kubebuilder:printcolumn:name="Shadow",type=string,JSONPath=`.status.shadowService`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Serving",type=string,JSONPath=`.status.conditions[?(@.type=="Serving")].status`
type PoolUsage struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// status is what poolwarden last observed about the pool.
	// +optional
	Status PoolUsageStatus `json:"status,omitzero"`
}

// PoolUsageStatus is what poolwarden last observed about a pool.
type PoolUsageStatus struct {
	// conditions are InUse (a route, a pin or an export needs the pool),
	// DeletionBlocked (a delete is held, cannot finish, or was refused in the last 15 minutes),
	// ResolvedRefs (the picker reference resolves), PickerReady, EndpointsReady,
	// ShadowServiceReady, Ready (ResolvedRefs, PickerReady and EndpointsReady),
	// Serving (no problem is known that would make its requests fail),
	// and Protected (a delete gets the answer that the mode promises).
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// mode is what a delete does while the pool is in use: "strict" and "refuse" reject it,
	// "hold" keeps the pool Terminating, "none" lets it go. It comes from the
	// poolwarden.dev/protection annotation of the pool, else of its namespace,
	// else from the operator's default.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// modeWarning is set when that annotation has an unknown value, which counts as "refuse".
	// +optional
	ModeWarning string `json:"modeWarning,omitempty"`

	// referencedBy lists the first 32 routes that use the pool, sorted by kind, namespace and name.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	ReferencedBy []RouteReference `json:"referencedBy,omitempty"`

	// referenceCount is the exact number of routes that use the pool.
	// +optional
	ReferenceCount int32 `json:"referenceCount"`

	// gateways lists the first 32 Gateways that those routes name as parents, sorted.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Gateways []GatewayReference `json:"gateways,omitempty"`

	// picker is the pool's endpoint picker. It is absent if the pool names none.
	// +optional
	Picker *PickerStatus `json:"picker,omitempty"`

	// endpoints counts the Pods that the pool selects.
	// +optional
	Endpoints EndpointCounts `json:"endpoints"`

	// shadowService is the name of the headless Service that selects the pool's Pods, while there is one.
	// +optional
	ShadowService string `json:"shadowService,omitempty"`

	// poolUID is the UID of the pool that this status describes.
	// +optional
	PoolUID types.UID `json:"poolUID,omitempty"`

	// observedPoolGeneration is the generation of the pool that this status describes.
	// +optional
	ObservedPoolGeneration int64 `json:"observedPoolGeneration,omitempty"`

	// problems lists the first 8 reasons why a request would fail, the root cause first.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Problems []Problem `json:"problems,omitempty"`
	// referrers are the further kinds of route that the operator is configured to follow.
	// They are the same in every PoolUsage, where kubectl poolwarden finds them.
	// +optional
	// +listType=atomic
	Referrers []Referrer `json:"referrers,omitempty"`
}

// Problem is one reason why a request would fail.
type Problem struct {
	// reason is a stable name for the kind of problem.
	Reason string `json:"reason"`
	// object is the one at fault, or the one that is missing.
	Object ObjectReference `json:"object"`
	// message gives the values that disagree.
	Message string `json:"message"`
	// fix says what to do about it.
	Fix string `json:"fix"`
	// suspicion is set if requests may well succeed all the same. It turns no condition False.
	// +optional
	Suspicion bool `json:"suspicion,omitempty"`
}

// ObjectReference identifies an object on a serving path.
type ObjectReference struct {
	// kind is the object's kind.
	Kind string `json:"kind"`
	// namespace is the object's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// name is the object's name.
	Name string `json:"name"`
}

// RouteReference identifies a route.
type RouteReference struct {
	// kind is HTTPRoute, GRPCRoute, or another kind that names pools.
	Kind string `json:"kind"`
	// namespace is the route's namespace.
	Namespace string `json:"namespace"`
	// name is the route's name.
	Name string `json:"name"`
}

// GatewayReference identifies a Gateway.
type GatewayReference struct {
	// namespace is the Gateway's namespace.
	Namespace string `json:"namespace"`
	// name is the Gateway's name.
	Name string `json:"name"`
}

// PickerStatus describes a pool's endpoint picker.
type PickerStatus struct {
	// kind is the kind that the pool's endpointPickerRef names, usually Service.
	Kind string `json:"kind"`
	// name is the picker's name, in the pool's namespace.
	Name string `json:"name"`
	// port is the port that the pool names.
	// +optional
	Port int32 `json:"port,omitempty"`
	// state is Ready, NotReady (no ready endpoint), Terminating, NotFound, or
	// Invalid (ExternalName, without that port, or not a Service).
	State PickerState `json:"state"`
}

// PickerState sums up a picker in one word.
type PickerState string

// The states of a picker.
const (
	PickerStateReady       PickerState = "Ready"
	PickerStateNotReady    PickerState = "NotReady"
	PickerStateTerminating PickerState = "Terminating"
	PickerStateNotFound    PickerState = "NotFound"
	PickerStateInvalid     PickerState = "Invalid"
)

// EndpointCounts counts Pods, each once however many addresses and ports it has.
type EndpointCounts struct {
	// ready is the number of Pods that can take a request.
	Ready int32 `json:"ready"`
	// total is the number of Pods that have an address, ready or not.
	Total int32 `json:"total"`
}

// PoolUsageList is a list of PoolUsages.
//
// +kubebuilder:object:root=true
type PoolUsageList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PoolUsage `json:"items"`
}
