// Package picker is an endpoint picker for one InferencePool. It speaks the
// inference extension's Endpoint Picker Protocol, sends each request to the
// endpoint with the fewest in flight, and keeps doing so while a finalizer
// holds its pool.
//
// A follower keeps the pool's snapshot, a balancer chooses from it, and a
// processor holds the conversation with the proxy.
package picker
