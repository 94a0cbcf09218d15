// Command poolwarden is the operator that keeps InferencePools, and the rest
// of their serving paths, from being deleted while routes use them.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/poolwarden/poolwarden/internal/version"
)

func main() {
	root := newOperatorCommand()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(
		newCleanupCommand(),
		newPickerCommand(),
		newSelfTestCommand(),
		newVersionCommand(),
	)
	if err := root.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "poolwarden:", strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.OutOrStdout(), "poolwarden", version.String())
		},
	}
}
