// Package controllers holds the reconcilers, which run in the leading replica.
// Each reads, asks a pure package what should be, and writes the difference.
// Their clients must not read from a cache, and their caches are started by the caller.
//
// Protection and release each have a queue and workers of their own, and read no status. So nothing
// that goes wrong with status or shadow Services can delay either, and no release can delay a finalizer.
package controllers

// These are the rights to write. The rights to read are generated from package kinds.

// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=services,verbs=create;patch;delete
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=poolwarden.dev,resources=poolusages,verbs=create;delete
// +kubebuilder:rbac:groups=poolwarden.dev,resources=poolusages/status,verbs=update
