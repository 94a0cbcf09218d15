package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/check"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/plugin/restore"
	"github.com/poolwarden/poolwarden/internal/plugin/status"
	"github.com/poolwarden/poolwarden/internal/plugin/why"
	"github.com/poolwarden/poolwarden/internal/version"
)

func newRootCommand(terminal output.Terminal) *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-poolwarden",
		Short: "See who uses an InferencePool or its picker, check manifests, and undo a held delete",
		Long: `See who uses an InferencePool or its picker, check manifests, and undo a held delete.

It reads the cluster with your own rights, and needs no running operator.
It exits with 1 if a check has findings, and with 2 if it failed or could not tell.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl poolwarden"},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	o := &options{kube: genericclioptions.NewConfigFlags(true), terminal: terminal}
	o.kube.AddFlags(root.PersistentFlags())
	completeFlag(root, "namespace", o.completeNamespaces)
	completeFlag(root, "context", o.completeContexts)
	root.AddCommand(newStatusCommand(o), newWhyCommand(o), newCheckCommand(o), newRestoreCommand(o), newVersionCommand())
	return root
}

func newStatusCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:               "status",
		Short:             "List pools and pickers, their users, and blocked deletes",
		Example:           "  kubectl poolwarden status -A",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "List every namespace")
	o.addReportFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := o.open(cmd.Context())
		if err != nil {
			return err
		}
		if *all {
			return status.Run(cmd.Context(), cluster, o.terminal, metav1.NamespaceAll)
		}
		return status.Run(cmd.Context(), cluster, o.terminal, o.namespace())
	}
	return cmd
}

func newWhyCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "why (inferencepool/NAME | service/NAME)",
		Short:   "Explain who uses a pool or a picker, what a delete would do, and how to unblock it",
		Example: "  kubectl poolwarden why inferencepool/llama -n models",
	}
	o.addReportFlags(cmd)
	return o.withTarget(cmd, func(cluster *plugin.Cluster, target kinds.Ref) error {
		return why.Run(cmd.Context(), cluster, o.terminal, target)
	})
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
		manifests := plugin.Manifests{Paths: *paths, Namespace: o.namespace(), NamespaceChosen: *o.kube.Namespace != ""}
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
	return o.withTarget(cmd, func(cluster *plugin.Cluster, target kinds.Ref) error {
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
