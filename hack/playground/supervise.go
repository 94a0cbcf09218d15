package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/poolwarden/poolwarden/test/controlplane"
)

// supervise runs the playground until ctx ends. The cluster stays up if the
// operator is killed, so that one can see what happens without it.
func supervise(ctx context.Context, operatorArgs []string) (err error) {
	pidFile, err := os.Create(filepath.Join(dir, lockFile))
	if err != nil {
		return err
	}
	defer pidFile.Close()
	if err := lock(pidFile); err != nil {
		return err
	}
	if _, err := fmt.Fprint(pidFile, os.Getpid()); err != nil {
		return err
	}

	cluster, err := controlplane.Start(ctx, controlplane.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	if err := cluster.Install(ctx); err != nil {
		return err
	}
	start := cluster.StartOperator
	if wantsWebhooks(operatorArgs) {
		start = cluster.StartOperatorWithWebhooks
	}
	operator, err := start(ctx, controlplane.OperatorOptions{Args: operatorArgs, LogFile: filepath.Join(dir, "poolwarden.log")})
	if err != nil {
		return err
	}
	defer operator.Kill()

	kubectl, toolErr := controlplane.Tool(ctx, "kubectl")
	if err := errors.Join(toolErr,
		os.Symlink(kubectl, filepath.Join(dir, "kubectl")),
		os.Symlink(cluster.Kubeconfig, filepath.Join(dir, "kubeconfig")),
		os.WriteFile(filepath.Join(dir, "poolwarden.pid"), []byte(strconv.Itoa(operator.PID())+"\n"), 0o600),
	); err != nil {
		return err
	}
	fmt.Printf("The operator is ready. It logs to %[1]s/poolwarden.log, and serves metrics on 127.0.0.1:%[3]d.\n\n"+
		"  export KUBECONFIG=%[1]s/kubeconfig PATH=%[1]s:%[2]s:$PATH\n\n", dir, controlplane.Path("bin"), operator.MetricsPort)
	if err := os.Stdout.Close(); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func wantsWebhooks(operatorArgs []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	webhooks := flags.Bool("webhooks", true, "")
	_ = flags.Parse(operatorArgs) // the operator reports bad flags
	return *webhooks
}
