package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// GroupName is the API group of PoolUsage.
	GroupName = "poolwarden.dev"
	// PoolUsageKind is the kind of PoolUsage.
	PoolUsageKind = "PoolUsage"
)

// GroupVersion is the group and version of this package's types.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &PoolUsage{}, &PoolUsageList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
