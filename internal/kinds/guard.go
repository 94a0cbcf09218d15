package kinds

import "github.com/poolwarden/poolwarden/api/v1alpha1"

// Guard says which requests about a kind are judged for what they do to serving paths. The zero value is none.
type Guard struct {
	// OnDelete and OnEdit are CEL conditions on a delete and on an update. An empty one keeps all such requests away.
	OnDelete, OnEdit string
	// Scalable is set for a workload, whose scale subresource is judged too.
	Scalable bool
	// InheritsMode is set if an object with no mode annotation takes the mode of the pools that it would cut.
	InheritsMode bool
	// Reads are the kinds that are not cached, and are needed to judge a request.
	Reads []*Kind
}

// TakesMode reports whether the mode annotation means anything on an object of the kind.
func (k *Kind) TakesMode() bool { return k.Finalized || k.Guard.OnDelete != "" || k == CRDKind }

// Common conditions.
const (
	always      = "true"
	isPinned    = "oldObject.metadata.?annotations[?'" + v1alpha1.PinnedAnnotation + "'].hasValue()"
	specChanged = "oldObject.spec != object.spec"
)
