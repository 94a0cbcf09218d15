// Package resource reads one kind of object straight from the API server.
//
// Unlike a client with a RESTMapper, it copes with a CRD that comes, goes or
// changes its versions at any time, and it tells "confirmed absent", which means
// no objects, from "could not be read", which means nothing is known.
package resource
