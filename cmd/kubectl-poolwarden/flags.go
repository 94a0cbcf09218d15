package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// completionTimeout keeps a cluster that does not answer from hanging the shell.
const completionTimeout = 5 * time.Second

// options are the flags that verbs share.
type options struct {
	kube     *genericclioptions.ConfigFlags
	terminal output.Terminal
	settings plugin.Settings
}

// addReportFlags adds the flags of a verb that prints an answer, in JSON, YAML or a format of its own.
func (o *options) addReportFlags(cmd *cobra.Command, own ...output.Format) {
	flags, formats := cmd.Flags(), []string{string(output.JSON), string(output.YAML)}
	for _, format := range own {
		formats = append(formats, string(format))
	}
	flags.FuncP("output", "o", "Output `format`: "+strings.Join(formats, " or "), func(value string) error {
		if o.terminal.Format = output.Format(value); !slices.Contains(formats, value) {
			return errors.New("expected " + strings.Join(formats, " or "))
		}
		return nil
	})
	flags.Func("default-protection", "The operator's default `mode`: strict, refuse, hold or none (default: as recorded in a PoolUsage)", func(value string) error {
		var known bool
		if o.settings.DefaultMode, known = policy.ParseMode(value); !known {
			return errors.New("expected strict, refuse, hold or none")
		}
		return nil
	})
	flags.StringVar(&o.settings.OperatorNamespace, "operator-namespace", "", "The operator's `namespace` (default: that of its webhooks)")
	completeFlag(cmd, "output", oneOf(formats...))
	completeFlag(cmd, "default-protection", oneOf(string(v1alpha1.ModeStrict), string(v1alpha1.ModeRefuse), string(v1alpha1.ModeHold), string(v1alpha1.ModeNone)))
	completeFlag(cmd, "operator-namespace", o.completeNamespaces)
}

// open connects, and learns which kinds of route the operator was configured with.
func (o *options) open(ctx context.Context) (*plugin.Cluster, error) {
	cluster, err := o.connect()
	if err != nil {
		return nil, err
	}
	return cluster, cluster.LoadReferrers(ctx, o.namespace())
}

func (o *options) connect() (*plugin.Cluster, error) {
	config, err := o.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NewWarningWriter(o.terminal.Err, rest.WarningWriterOptions{Deduplicate: true})
	mapper, err := o.kube.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	return plugin.Connect(config, mapper, o.settings)
}

// namespace needs no valid kubeconfig: connect reports a bad one, and an offline check needs none.
func (o *options) namespace() string {
	namespace, _, _ := o.kube.ToRawKubeConfigLoader().Namespace()
	return cmp.Or(*o.kube.Namespace, namespace, metav1.NamespaceDefault)
}

func (o *options) manifests(paths []string) plugin.Manifests {
	return plugin.Manifests{Paths: paths, Namespace: o.namespace(), NamespaceChosen: *o.kube.Namespace != ""}
}

// withNamespaces makes a command list one namespace, or with -A all of them.
func (o *options) withNamespaces(cmd *cobra.Command, run func(context.Context, *plugin.Cluster, output.Terminal, string) error) *cobra.Command {
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "List every namespace")
	o.addReportFlags(cmd)
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := o.open(cmd.Context())
		if err != nil {
			return err
		}
		if *all {
			return run(cmd.Context(), cluster, o.terminal, metav1.NamespaceAll)
		}
		return run(cmd.Context(), cluster, o.terminal, o.namespace())
	}
	return cmd
}

// withTarget makes a command take an object as its argument.
func (o *options) withTarget(cmd *cobra.Command, allowed func() []*kinds.Kind, run func(*plugin.Cluster, kinds.Ref) error) *cobra.Command {
	cmd.ValidArgsFunction = o.completeTargets
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		// The cluster comes first, because it may add the kind that the argument names.
		cluster, openErr := o.open(cmd.Context())
		target, err := plugin.ParseTarget(args, o.namespace(), allowed())
		if err := cmp.Or(err, openErr); err != nil {
			return err
		}
		return run(cluster, target)
	}
	return cmd
}

func (o *options) completeTargets(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return o.completeFrom(func(cluster *plugin.Cluster) ([]string, error) { return cluster.Targets(cmd.Context(), o.namespace()) })
}

func (o *options) completeNamespaces(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return o.completeFrom(func(cluster *plugin.Cluster) ([]string, error) { return cluster.Namespaces(cmd.Context()) })
}

func (o *options) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, _ := o.kube.ToRawKubeConfigLoader().RawConfig()
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// completeFrom offers nothing after an error, which a shell has no place to show.
func (o *options) completeFrom(list func(*plugin.Cluster) ([]string, error)) (names []string, _ cobra.ShellCompDirective) {
	*o.kube.Timeout = completionTimeout.String()
	if cluster, err := o.connect(); err == nil {
		names, _ = list(cluster)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}
