package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolwarden/poolwarden/internal/cleanup"
	"github.com/poolwarden/poolwarden/internal/names"
)

func newCleanupCommand() *cobra.Command {
	var options cleanup.Options
	var process processFlags
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove what the operator left on the cluster's objects",
		Long: `Remove poolwarden's webhook configurations, finalizers, labels, status entries,
PoolUsages and shadow Services from every namespace.

Objects that were deleted and are held disappear: --dry-run lists them.
Uninstall or stop the operator first. Cleanup refuses to run beside one.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(validation.IsDNS1123Label(options.Namespace)) > 0 {
				return fmt.Errorf("--namespace: %q is not the name of a namespace", options.Namespace)
			}
			config, err := process.start()
			if err != nil {
				return err
			}
			return cleanup.Run(cmd.Context(), config, options, cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&options.Namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), names.DefaultNamespace),
		"The namespace that the operator ran in. $POD_NAMESPACE sets the default.")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "List what would be removed, and change nothing. The operator may be running.")
	cmd.Flags().BoolVar(&options.PostDelete, "post-delete", false,
		"Run as the chart's hook: do nothing if the Deployment is still there, and otherwise take the operator's Pods to have lost their rights.")
	process.addFlags(cmd.Flags())
	return cmd
}
