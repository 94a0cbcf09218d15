// Package harness runs poolwarden, models and a stand-in gateway as Pods, for the end-to-end tests.
//
// It treats poolwarden as a user does: through Helm, kubectl and the API server. hack/e2e/run.sh
// provides the cluster and the images. docs/testing.md shows how to write a test.
package harness
