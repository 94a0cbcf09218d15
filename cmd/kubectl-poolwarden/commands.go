package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/check"
	"github.com/poolwarden/poolwarden/internal/plugin/idle"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/plugin/plan"
	"github.com/poolwarden/poolwarden/internal/plugin/restore"
	"github.com/poolwarden/poolwarden/internal/plugin/status"
	"github.com/poolwarden/poolwarden/internal/plugin/why"
	"github.com/poolwarden/poolwarden/internal/version"
)

func newRootCommand(terminal output.Terminal) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-poolwarden",
		Short: "See why a model does not serve and who uses it, judge a change before it is made, and undo a held delete",
		Long: `See why a model does not serve and who uses it, judge a change before it is made, and undo a held delete.

It reads the cluster with your own rights, and needs no running operator.
It exits with 1 if a check or a plan has findings, and with 2 if it failed or could not tell.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl poolwarden"},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	o := &options{kube: genericclioptions.NewConfigFlags(true), terminal: terminal}
	o.kube.AddFlags(root.PersistentFlags())
	completeFlag(root, "namespace", o.completeNamespaces)
	completeFlag(root, "context", o.completeContexts)
	root.AddCommand(newStatusCommand(o), newWhyCommand(o), newPlanCommand(o), newIdleCommand(o), newCheckCommand(o), newRestoreCommand(o), newVersionCommand())
	return root
}

func newStatusCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "List pools and pickers, their users, blocked deletes, and whether they serve",
		Example: "  kubectl poolwarden status -A",
	}
	return o.withNamespaces(cmd, status.Run)
}

func newIdleCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "idle",
		Short:   "List pools and model servers that no route sends a request, and the accelerators that they hold",
		Example: "  kubectl poolwarden idle -A",
	}
	return o.withNamespaces(cmd, idle.Run)
}

func newWhyCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why TYPE/NAME",
		Short: "Explain why a route, pool, Service, workload or Gateway does not serve, who uses it, and what a delete would do",
		Example: `  kubectl poolwarden why httproute/chat -n team
  kubectl poolwarden why inferencepool/llama -n models -o mermaid`,
	}
	o.addReportFlags(cmd, output.Mermaid)
	return o.withTarget(cmd, why.Kinds, func(cluster *plugin.Cluster, target kinds.Ref) error {
		return why.Run(cmd.Context(), cluster, o.terminal, target)
	})
}

func newPlanCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [-f NEW] [--base OLD]",
		Short: "Say what a change to manifests does to each route",
		Long: `Say what applying NEW, and pruning what only OLD has, does to each route. Nothing is changed.

It exits with 1 if that introduces a problem or a suspicion, and with 2 when it could not tell.`,
		Example: `  kubectl poolwarden plan --offline --base main.yaml -f branch.yaml -o markdown
  helm template llama ./chart -n models | kubectl poolwarden plan -n models --base <(helm get manifest llama -n models) -f -`,
	}
	next := cmd.Flags().StringArrayP("filename", "f", nil, "The `path` of the new manifests: a file, a directory, or - for standard input; may be repeated")
	base := cmd.Flags().StringArray("base", nil, "The `path` of the old manifests, likewise; alone, it plans their removal")
	offline := cmd.Flags().Bool("offline", false, "Judge against the base, and do not look in the cluster")
	o.addReportFlags(cmd, output.Markdown)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var cluster *plugin.Cluster
		switch {
		case len(*next)+len(*base) == 0, len(args) > 0:
			return errors.New("name the new manifests with -f and the old ones with --base, and each path with its own flag")
		case slices.Contains(*next, manifest.Stdin) && slices.Contains(*base, manifest.Stdin):
			return errors.New("only one of -f and --base can be standard input")
		case !*offline:
			if cluster, err = o.open(cmd.Context()); err != nil {
				return err
			}
		}
		return plan.Run(cmd.Context(), cluster, o.terminal, plan.Options{Next: o.manifests(*next), Base: o.manifests(*base)}, o.settings)
	}
	return cmd
}

func newCheckCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -f (FILE | DIR | -)",
		Short: "Validate the references in manifests, or say what deleting them would break",
		Long: `Validate the references in manifests, against each other and the cluster.
With --delete, say what deleting them together would break. Nothing is changed.

It exits with 0 when clean, 1 with findings, and 2 when it could not tell.`,
		Example: `  kubectl poolwarden check --offline -f deploy/
  helm get manifest llama -n models | kubectl poolwarden check --delete -n models -f -`,
	}
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "The `path` of a file, of a directory to search, or - for standard input; may be repeated")
	offline := cmd.Flags().Bool("offline", false, "Do not look in the cluster")
	deleting := cmd.Flags().Bool("delete", false, "Say what deleting these objects together would break")
	o.addReportFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		manifests := o.manifests(*paths)
		switch {
		case len(*paths) == 0, len(args) > 0:
			return errors.New("name the manifests with -f FILE, -f DIR or -f -, and each with its own -f")
		case *offline && *deleting:
			return errors.New("--delete cannot be used with --offline: only the cluster knows who else uses these objects")
		case *offline:
			return check.Run(cmd.Context(), nil, o.terminal, manifests)
		}
		cluster, err := o.open(cmd.Context())
		if err != nil {
			return err
		}
		if *deleting {
			return check.RunDelete(cmd.Context(), cluster, o.terminal, manifests)
		}
		return check.Run(cmd.Context(), cluster, o.terminal, manifests)
	}
	return cmd
}

func newRestoreCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore (inferencepool/NAME | service/NAME)",
		Short: "Undo a held delete",
		Long: `Undo a held delete: save the object's manifest, check that it can be created again,
ask, then let the delete finish and create the object from that manifest.`,
		Example: "  kubectl poolwarden restore service/llama-epp -n models",
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "Do not ask")
	dir := cmd.Flags().String("save-dir", ".", "The `directory` in which to save the manifest")
	cobra.CheckErr(cmd.MarkFlagDirname("save-dir"))
	return o.withTarget(cmd, restore.Kinds, func(cluster *plugin.Cluster, target kinds.Ref) error {
		return restore.Run(cmd.Context(), cluster, o.terminal, restore.Options{Target: target, Dir: *dir, Yes: *yes})
	})
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.OutOrStdout(), "kubectl-poolwarden", version.String())
		},
	}
}
