// Package policy makes every decision that poolwarden takes, and words it.
// Facts go in; hold, release, refuse or warn comes out. Nothing here reads or
// writes a cluster.
package policy
