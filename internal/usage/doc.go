// Package usage says who uses a pool or a picker Service. Of is the one
// definition of "in use"; the controllers, the webhooks and the plugin all call it.
//
// Of reads a View. A Cache is a fast View that may be late. Live reads the API
// server into a Snapshot, which is as new as the call. Evidence combines the two
// to say when a finalizer may go.
package usage
