package plugin

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// FallBack puts a stand-in in the graph for each pool of a namespace, if the caller may read
// their PoolUsages and not the pools. That is so for someone who has only the edit role.
func (v *View) FallBack(namespace string) (used bool) {
	if !apierrors.IsForbidden(v.Need(graph.Source{Kind: kinds.PoolKind, Namespace: namespace})) || v.Operator.Down {
		return false
	}
	records, _ := graph.List[*kinds.PoolUsage](v, kinds.PoolUsageKind, namespace)
	standIns := graph.Over(v.Graph)
	for _, record := range records {
		if record.Status.PoolUID != "" {
			standIns.Put(standInFor(record))
			used = true
		}
	}
	v.Graph = standIns
	return used
}

func standInFor(record *kinds.PoolUsage) *kinds.Pool {
	status := record.Status
	pool := &kinds.Pool{Object: kinds.Object{
		Ref: kinds.PoolKind.Ref(record.Namespace, record.Name), UID: status.PoolUID, Generation: status.ObservedPoolGeneration,
		ResourceVersion: standInVersion, Protection: new(string(status.Mode)),
	}}
	if status.Mode != v1alpha1.ModeNone {
		pool.Finalizers = []string{v1alpha1.Finalizer}
	}
	if blocked := recorded(status, v1alpha1.ConditionDeletionBlocked); blocked.Reason == v1alpha1.ReasonHeld {
		pool.DeletedAt = &blocked.LastTransitionTime
	}
	if picker := status.Picker; picker != nil {
		pool.Picker = &kinds.Picker{Kind: picker.Kind, Name: picker.Name, Port: picker.Port}
	}
	switch recorded(status, v1alpha1.ConditionInUse).Reason {
	case v1alpha1.ReasonPinned:
		pool.Pin = new("see its PoolUsage")
	case v1alpha1.ReasonExported:
		pool.Exports = kinds.Exports{Upstream: true, GKE: true} // A PoolUsage does not say which of the two it is.
	}
	return pool
}

// standInVersion is the resource version of a stand-in, which no API server gives out.
const standInVersion = "recorded"

// IsStandIn reports whether an object is known only from a PoolUsage.
func IsStandIn(object kinds.Object) bool { return object.ResourceVersion == standInVersion }

// recorded returns a condition, which is Unknown if it was never written.
func recorded(status v1alpha1.PoolUsageStatus, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(status.Conditions, conditionType), metav1.Condition{Status: metav1.ConditionUnknown})
}

// currentRecord returns a pool's PoolUsage status, or an empty one if that is known to be out of date.
func (v *View) currentRecord(pool kinds.Object) v1alpha1.PoolUsageStatus {
	if status := graph.Record(v, pool); !v.Operator.Down && status.ObservedPoolGeneration == pool.Generation {
		return status
	}
	return v1alpha1.PoolUsageStatus{}
}

func standInUser(route v1alpha1.RouteReference, pool kinds.Ref) graph.User {
	object := kinds.Object{Ref: kindNamed(route.Kind).Ref(route.Namespace, route.Name), ResourceVersion: standInVersion}
	return graph.User{Route: &kinds.Route{Object: object}, Via: pool}
}

// kindNamed finds a kind that a PoolUsage names without its group. A newer operator may know more kinds than the plugin.
func kindNamed(name string) *kinds.Kind {
	if name == kinds.PoolKind.Name {
		return kinds.PoolKind
	}
	if known := kinds.Where(func(kind *kinds.Kind) bool { return kind.Name == name }); len(known) > 0 {
		return known[0]
	}
	return &kinds.Kind{Name: name}
}

// Unprotected returns what the PoolUsage of one of the pools says is wrong with poolwarden itself, or "".
func (v *View) Unprotected(pools ...*kinds.Pool) string {
	for _, pool := range pools {
		// The mode none is no fault, and every prediction allows for it.
		if protected := recorded(v.currentRecord(pool.Object), v1alpha1.ConditionProtected); protected.Status == metav1.ConditionFalse && protected.Reason != v1alpha1.ReasonModeNone {
			return fmt.Sprintf("the PoolUsage %s says that it is not protected (%s): %s", pool.Key(), protected.Reason, protected.Message)
		}
	}
	return ""
}
