package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/names"
)

func newSelfTestCommand() *cobra.Command {
	var namespace string
	var patience time.Duration
	var process processFlags
	cmd := &cobra.Command{
		Use:   "selftest",
		Short: "Check that the API server reaches the operator's webhooks",
		Long:  "Have the API server call the operator, by a dry run that stores nothing. This is what helm test runs.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(validation.IsDNS1123Label(namespace)) > 0 {
				return fmt.Errorf("--namespace: %q is not the name of a namespace", namespace)
			}
			config, err := process.start()
			if err != nil {
				return err
			}
			clientset, err := kubernetes.NewForConfig(config)
			if err != nil {
				return err
			}
			if err := selfTest(cmd.Context(), clientset, namespace, patience); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "The API server reaches the webhooks.")
			return nil
		},
	}
	cmd.Flags().StringVar(&namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), names.DefaultNamespace),
		"The namespace that the operator runs in. $POD_NAMESPACE sets the default.")
	cmd.Flags().DurationVar(&patience, "wait", time.Minute, "How long to keep trying, for an operator that is still starting.")
	process.addFlags(cmd.Flags())
	return cmd
}

// selfTest returns the last fault that it found. The deadline cuts no probe short, because the API server's own error names the cause.
func selfTest(ctx context.Context, clientset kubernetes.Interface, namespace string, patience time.Duration) (fault error) {
	deadline := time.Now().Add(patience)
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		finding, err := health.Probe(ctx, clientset, namespace)
		if fault = err; finding.Reason != "" {
			fault = errors.New(finding.Reason + ": " + finding.Message)
		}
		return fault == nil || time.Now().After(deadline), nil
	})
	return cmp.Or(fault, err)
}
