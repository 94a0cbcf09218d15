// Package datastore keeps an immutable [Snapshot] of the settings and endpoints
// of any number of InferencePools.
//
// The caller feeds pools to a [Source], usually from its own informer. The
// Source watches for endpoints, either in the EndpointSlices of poolwarden's
// shadow Services ([NewSliceSource]) or in Pods ([NewPodSource]). The two agree,
// except that only Pods show the active-ports annotation and only slices show
// zones.
//
// A snapshot depends on the pool and on the objects that exist now, never on
// the order in which they arrived. A pool that is terminating is served like
// any other until the caller deletes it.
package datastore
