// Package plugin holds what the verbs of kubectl poolwarden share. Each verb has a folder of its name.
//
// They read the API server with the caller's rights and judge with the
// operator's own packages, so they need no running operator. Unlike the
// operator they go on when a read is forbidden: each such read is a Gap,
// and an answer that a gap could change is given as unknown.
package plugin
