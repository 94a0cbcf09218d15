// Package manifest reads Kubernetes objects from files as people save them:
// YAML or JSON, many documents or none, Lists, any line ending, and UTF-8,
// UTF-16 or UTF-32. It knows no kinds, and every error names its place.
//
// Input is not trusted: see MaxSize and MaxDepth.
package manifest
