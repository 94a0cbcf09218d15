// Package refs says what a route or a pool references, and which grants permit it.
//
// It reduces API objects to the few fields that decisions need. Caches hold
// these summaries in place of the objects, and share them: treat them as read-only.
package refs
