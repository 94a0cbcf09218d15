// Package plugin holds the verbs of kubectl poolwarden, each in the files of its name.
//
// They read the API server with the caller's rights and judge with the
// operator's own packages, so they need no running operator. Unlike the
// operator they go on when a read is forbidden: a picture records each such
// gap, and an answer that a gap could change is given as unknown.
package plugin
