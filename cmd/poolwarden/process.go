package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// processFlags are the flags of every command that talks to a cluster.
type processFlags struct {
	kubeconfig, context string
	verbosity           int
}

func (f *processFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "A kubeconfig file. The default is $KUBECONFIG, ~/.kube/config, or else the Pod's service account.")
	flags.StringVar(&f.context, "context", "", "The kubeconfig context to use.")
	flags.IntVarP(&f.verbosity, "v", "v", 0, "How much to log, from 0 to 10.")
}

// start sets up logging, and returns how to reach the cluster.
func (f *processFlags) start() (*rest.Config, error) {
	logger := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.Level(-f.verbosity)}))
	log.SetLogger(logger)
	klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))

	config, err := f.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster to talk to: set --kubeconfig or $%s", clientcmd.RecommendedConfigPathEnvVar)
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS = -1 // the API server's priority and fairness sets the pace
	return config, nil
}

// ownNamespace returns the namespace of the kubeconfig's context, or of the Pod.
func (f *processFlags) ownNamespace() string {
	if namespace, _, err := f.clientConfig().Namespace(); err == nil {
		return namespace
	}
	return metav1.NamespaceDefault // start reports a bad kubeconfig
}

func (f *processFlags) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
}
