// Package v1alpha1 is poolwarden's public API: the PoolUsage resource, its
// conditions, and the names that poolwarden reads from and writes to other objects.
//
// +kubebuilder:object:generate=true
// +groupName=poolwarden.dev
package v1alpha1
