package main

import (
	"github.com/spf13/cobra"

	"github.com/poolwarden/poolwarden/internal/operator"
)

func newOperatorCommand() *cobra.Command {
	var options operator.Options
	var process processFlags
	cmd := &cobra.Command{
		Use:   "poolwarden",
		Short: "Keep InferencePools and the rest of their serving paths from being deleted while routes use them",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := options.Complete(); err != nil {
				return err
			}
			config, err := process.start()
			if err != nil {
				return err
			}
			tuneCollector()
			return operator.Run(cmd.Context(), config, &options)
		},
	}
	options.AddFlags(cmd.Flags())
	process.addFlags(cmd.Flags())
	return cmd
}
