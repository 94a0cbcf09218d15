package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// PoolUsageKind is poolwarden's own record of a pool. No decision about a delete reads it.
var PoolUsageKind = &Kind{Group: v1alpha1.GroupName, Name: v1alpha1.PoolUsageKind, Plural: "poolusages", Versions: []string{"v1alpha1"}, Cached: true}

// PoolUsage summarizes a PoolUsage.
type PoolUsage struct {
	Object

	Status v1alpha1.PoolUsageStatus
}

func init() {
	register(PoolUsageKind, &v1alpha1.PoolUsage{}, &v1alpha1.PoolUsageList{}, func(meta Object, usage *v1alpha1.PoolUsage) *PoolUsage {
		return &PoolUsage{Object: meta, Status: usage.Status}
	})
}

// StatusOf returns what was recorded about a pool. That is empty if the
// PoolUsage is nil, or is about an earlier pool of the same name.
func (u *PoolUsage) StatusOf(pool Object) v1alpha1.PoolUsageStatus {
	if u == nil || u.Status.PoolUID != pool.UID {
		return v1alpha1.PoolUsageStatus{}
	}
	return u.Status
}

// WithStatus returns an object for writing a status. The write is locked to the version that was summarized.
func (u *PoolUsage) WithStatus(status v1alpha1.PoolUsageStatus) *v1alpha1.PoolUsage {
	return &v1alpha1.PoolUsage{
		ObjectMeta: metav1.ObjectMeta{Namespace: u.Namespace, Name: u.Name, UID: u.UID, ResourceVersion: u.ResourceVersion},
		Status:     *status.DeepCopy(),
	}
}
