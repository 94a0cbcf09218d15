// Package faults plays random histories of operations and faults against the
// operator, and judges what etcd recorded by a model of the documented behaviour.
//
// The model (model_test.go and paths_test.go, and the properties in safety_test.go,
// guards_test.go, verdicts_test.go and liveness_test.go) shares nothing with
// the product but the names in api/v1alpha1. docs/guarantee.md has the method.
package faults
