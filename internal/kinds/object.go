package kinds

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// Node is the summary of one object.
type Node interface {
	Meta() *Object
	// Edges returns the objects that this one names, by which a graph finds it.
	Edges() []Ref
}

// Object is the metadata that every summary has. Alone, it is the summary of a kind with no edges.
type Object struct {
	Ref

	UID             types.UID
	ResourceVersion string
	Generation      int64
	// DeletedAt is the deletion timestamp.
	DeletedAt  *metav1.Time
	Finalizers []string
	// Controller is the controlling owner, and Release the Helm release. Either may be nil.
	Controller *metav1.OwnerReference
	Release    *Release
	// Syncer names the Flux or Argo CD object that applies this one. It is left nil on an object that has a Controller.
	Syncer *string
	// SoleOwner is the UID of the object's owner, if it has exactly one.
	SoleOwner types.UID
	// Protection and Pin are the mode and pin annotations as written, or nil.
	Protection, Pin *string
	// Role is the role label.
	Role string
	// Orphaning is set while a delete is letting the object's dependents go free.
	Orphaning bool
	// Exports is set on a pool that is offered to other clusters.
	Exports Exports
}

// Exports says which annotations offer a pool to other clusters.
type Exports struct{ Upstream, GKE bool }

// Annotations returns their keys.
func (e Exports) Annotations() (keys []string) {
	if e.Upstream {
		keys = append(keys, v1alpha1.ExportAnnotation)
	}
	if e.GKE {
		keys = append(keys, v1alpha1.GKEExportAnnotation)
	}
	return keys
}

// Release identifies a Helm release.
type Release struct{ Namespace, Name string }

// Meta summarizes the metadata of an object of the kind.
func (k *Kind) Meta(object metav1.Object) Object {
	annotation := func(key string) *string {
		if value, found := object.GetAnnotations()[key]; found {
			return new(value)
		}
		return nil
	}
	meta := Object{
		Ref:             k.Ref(object.GetNamespace(), object.GetName()),
		UID:             object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
		Generation:      object.GetGeneration(),
		DeletedAt:       object.GetDeletionTimestamp(),
		Finalizers:      object.GetFinalizers(),
		Controller:      metav1.GetControllerOfNoCopy(object),
		Protection:      annotation(v1alpha1.ProtectionAnnotation),
		Pin:             annotation(v1alpha1.PinnedAnnotation),
		Role:            object.GetLabels()[v1alpha1.RoleLabel],
		Orphaning:       slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents),
		Exports:         Exports{Upstream: annotation(v1alpha1.ExportAnnotation) != nil, GKE: annotation(v1alpha1.GKEExportAnnotation) != nil},
	}
	if meta.Controller == nil {
		meta.Syncer = syncerOf(object)
	}
	if owners := object.GetOwnerReferences(); len(owners) == 1 {
		meta.SoleOwner = owners[0].UID
	}
	if name := object.GetAnnotations()["meta.helm.sh/release-name"]; name != "" {
		meta.Release = &Release{Namespace: object.GetAnnotations()["meta.helm.sh/release-namespace"], Name: name}
	}
	return meta
}

// Meta implements Node.
func (o *Object) Meta() *Object { return o }

// Edges implements Node.
func (o *Object) Edges() []Ref { return nil }

// soleOwner is not registered. It only keeps the edge to an owner apart from references to the same object.
var soleOwner = &Kind{Name: "Owner"}

// OwnerEdge finds the pools and routes that have one owner, with this UID.
func OwnerEdge(namespace string, uid types.UID) Ref { return soleOwner.Ref(namespace, string(uid)) }

func (o Object) ownerEdges() []Ref {
	if o.SoleOwner == "" {
		return nil
	}
	return []Ref{OwnerEdge(o.Namespace, o.SoleOwner)}
}

// Terminating reports whether the object has been deleted and is still there.
func (o Object) Terminating() bool { return o.DeletedAt != nil }

// Exported reports whether the object is a pool that is offered to other clusters.
func (o Object) Exported() bool { return o.Exports != Exports{} }

// HasFinalizer reports whether the object carries poolwarden's finalizer.
func (o Object) HasFinalizer() bool { return slices.Contains(o.Finalizers, v1alpha1.Finalizer) }

// ManagedMetadata is what poolwarden writes into the metadata of a pool or a Service.
type ManagedMetadata struct {
	Finalizer bool
	// Role is a Service's role label, or empty.
	Role string
}

// ManagedMetadata returns what the object carries now.
func (o Object) ManagedMetadata() ManagedMetadata {
	return ManagedMetadata{Finalizer: o.HasFinalizer(), Role: o.Role}
}
