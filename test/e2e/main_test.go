//go:build e2e

// Package e2e_test runs poolwarden as Pods, beside models that serve traffic. Run it with make e2e.
package e2e_test

import (
	"context"
	"fmt"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

var cluster *harness.Cluster

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "poolwarden-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if cluster, err = harness.Connect(context.Background(), dir); err != nil {
		return err
	}
	m.Run()
	return nil
}

func beRefused() types.GomegaMatcher { return MatchError(harness.IsRefusal, "a refusal") }
