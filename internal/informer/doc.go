// Package informer keeps typed, indexed caches of object summaries.
//
// It is a thin layer over client-go's informers, used in place of
// controller-runtime's cache for three things: a store holds a summary of a few
// hundred bytes where the object has thousands, a lookup of several index keys
// is atomic, and a store carries on while its CRD is removed and installed again.
package informer
