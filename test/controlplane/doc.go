// Package controlplane runs a real Kubernetes control plane and the operator on
// loopback. The tests, the benchmarks and the playground all use it.
package controlplane
