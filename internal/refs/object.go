package refs

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// Object is the metadata that every summary has.
type Object struct {
	Ref

	UID             types.UID
	ResourceVersion string
	// DeletedAt is the deletion timestamp.
	DeletedAt *metav1.Time
	// Orphaning is set while a delete is letting the object's dependents go free.
	Orphaning bool
	// Controller is the UID of the controlling owner, if there is one.
	Controller types.UID
	// Release is the Helm release that the object belongs to, if any.
	Release *Release
}

// Release identifies a Helm release.
type Release struct{ Namespace, Name string }

// ObjectOf summarizes an object's metadata.
func ObjectOf(kind Kind, object metav1.Object) Object {
	summary := Object{
		Ref:             Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:             object.GetUID(),
		ResourceVersion: object.GetResourceVersion(),
		DeletedAt:       object.GetDeletionTimestamp(),
		Orphaning:       slices.Contains(object.GetFinalizers(), metav1.FinalizerOrphanDependents),
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		summary.Controller = owner.UID
	}
	if name := object.GetAnnotations()["meta.helm.sh/release-name"]; name != "" {
		summary.Release = &Release{Namespace: object.GetAnnotations()["meta.helm.sh/release-namespace"], Name: name}
	}
	return summary
}

// Terminating reports whether the object has been deleted and is still there.
func (o Object) Terminating() bool { return o.DeletedAt != nil }

// Target is something that poolwarden can protect: a pool or a Service.
type Target struct {
	Object

	Finalizers []string
	// Protection is the mode annotation as written, or nil.
	Protection *string
	// Role is a Service's role label.
	Role string
	// Pin is a pool's pin annotation, or nil.
	Pin *string
	// Exported is set on a pool that is offered to other clusters.
	Exported bool
}

// TargetOf summarizes the metadata of a pool or a Service.
func TargetOf(kind Kind, object metav1.Object) Target {
	target := Target{
		Object:     ObjectOf(kind, object),
		Finalizers: object.GetFinalizers(),
		Protection: annotation(object, v1alpha1.ProtectionAnnotation),
	}
	if kind == KindPool {
		target.Pin = annotation(object, v1alpha1.PinnedAnnotation)
		target.Exported = annotation(object, v1alpha1.ExportAnnotation) != nil
	} else {
		target.Role = object.GetLabels()[v1alpha1.RoleLabel]
	}
	return target
}

// HasFinalizer reports whether the target carries poolwarden's finalizer.
func (t Target) HasFinalizer() bool { return slices.Contains(t.Finalizers, v1alpha1.Finalizer) }

// Scope is a namespace or a CRD: something whose deletion takes other objects with it.
type Scope struct {
	Name        string
	Terminating bool
	// Protection is the mode annotation as written, or nil.
	Protection *string
}

// ScopeOf summarizes a namespace or a CRD.
func ScopeOf(object metav1.Object) Scope {
	return Scope{
		Name:        object.GetName(),
		Terminating: object.GetDeletionTimestamp() != nil,
		Protection:  annotation(object, v1alpha1.ProtectionAnnotation),
	}
}

func annotation(object metav1.Object, key string) *string {
	if value, found := object.GetAnnotations()[key]; found {
		return new(value)
	}
	return nil
}
