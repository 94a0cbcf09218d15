// Package status computes, as pure functions, what poolwarden publishes on a
// PoolUsage and in a pool's status.parents.
package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// maxParents is the CRD's limit on status.parents.
const maxParents = 32

// UsageEntry returns the status.parents entry that carries InUse and DeletionBlocked.
func UsageEntry(pool *kinds.Pool, conditions ...metav1.Condition) inferencev1.ParentStatus {
	return entry(pool, kinds.PoolUsageKind.Ref(pool.Namespace, pool.Name), conditions...)
}

func entry(pool *kinds.Pool, parent kinds.Ref, conditions ...metav1.Condition) inferencev1.ParentStatus {
	for i := range conditions {
		conditions[i].ObservedGeneration = pool.Generation
	}
	return inferencev1.ParentStatus{
		ControllerName: v1alpha1.ControllerName,
		Conditions:     conditions,
		ParentRef: inferencev1.ParentReference{
			Group: new(inferencev1.Group(parent.Kind.Group)), Kind: inferencev1.Kind(parent.Kind.Name),
			Namespace: inferencev1.Namespace(parent.Namespace), Name: inferencev1.ObjectName(parent.Name),
		},
	}
}

// EditParents returns the edit that makes wanted our entries, whatever their
// order. If they do not all fit, the first ones win.
func EditParents(current, wanted []inferencev1.ParentStatus, dropPlaceholder bool) kinds.ParentsEdit {
	isOurs := func(e inferencev1.ParentStatus) bool { return ours(e) || (dropPlaceholder && isPlaceholder(e)) }
	foreign := slices.DeleteFunc(slices.Clone(current), isOurs)
	// An old CRD prunes controllerName. Our entry then looks foreign, and must not be added again and again.
	pending := slices.DeleteFunc(slices.Clone(wanted), func(want inferencev1.ParentStatus) bool {
		return slices.ContainsFunc(foreign, func(e inferencev1.ParentStatus) bool { return e.ControllerName == "" && sameParent(e, want) })
	})
	pending = pending[:min(len(pending), max(0, maxParents-len(foreign)))]

	edit := kinds.ParentsEdit{Replace: map[int]inferencev1.ParentStatus{}}
	for i, have := range current {
		if !isOurs(have) {
			continue
		}
		at := slices.IndexFunc(pending, func(want inferencev1.ParentStatus) bool { return sameParent(have, want) })
		if at < 0 {
			edit.Remove = append(edit.Remove, i)
			continue
		}
		want := pending[at]
		pending = slices.Delete(pending, at, at+1)
		if want.Conditions = v1alpha1.MergeConditions(have.Conditions, want.Conditions...); !equality.Semantic.DeepEqual(want.Conditions, have.Conditions) {
			edit.Replace[i] = want
		}
	}
	for _, want := range pending {
		want.Conditions = v1alpha1.MergeConditions(nil, want.Conditions...)
		edit.Append = append(edit.Append, want)
	}
	return edit
}

func ours(e inferencev1.ParentStatus) bool {
	return e.ControllerName == v1alpha1.ControllerName || ptr.Deref(e.ParentRef.Group, "") == v1alpha1.GroupName
}

// isPlaceholder recognizes the entry that early versions of the CRD gave every new pool.
func isPlaceholder(e inferencev1.ParentStatus) bool {
	return e.ParentRef.Kind == "Status" && e.ParentRef.Name == "default"
}

func sameParent(a, b inferencev1.ParentStatus) bool {
	return equality.Semantic.DeepEqual(a.ParentRef, b.ParentRef)
}
