package main

import (
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/internal/picker"
)

func newPickerCommand() *cobra.Command {
	var (
		options picker.Options
		process processFlags
	)
	cmd := &cobra.Command{
		Use:   "picker --pool-name NAME",
		Short: "Run an endpoint picker that keeps serving while its pool is held",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Pool.Namespace == "" {
				options.Pool.Namespace = process.ownNamespace()
			}
			if err := options.Validate(); err != nil {
				return err
			}
			config, err := process.start()
			if err != nil {
				return err
			}
			clients, err := picker.NewClients(config, picker.DefaultPatience)
			if err != nil {
				return err
			}
			options.MemoryLimit = tunePickerMemory()
			return picker.Run(cmd.Context(), clients, options)
		},
	}

	flags := cmd.Flags()
	process.addFlags(flags)
	flags.StringVar(&options.Pool.Name, "pool-name", "", "Name of the InferencePool to serve.")
	flags.StringVar(&options.Pool.Namespace, "pool-namespace", "", "Namespace of the InferencePool (default: the picker's own).")
	flags.StringVar(&options.PoolGroup, "pool-group", inferencev1.GroupName, "API group of the InferencePool; only the default is supported.")
	flags.StringVar((*string)(&options.EndpointSource), "endpoint-source", string(picker.FromPods), "Where to find endpoints: pods, or slices for those of the pool's shadow Service.")
	flags.StringVar(&options.Zone, "zone", "", "Pick only endpoints in this zone; needs --endpoint-source=slices.")
	flags.IntVar(&options.Fallbacks, "fallbacks", 0, "How many more endpoints to list after the chosen one, for the gateway's retries.")
	flags.StringVar(&options.BindAddress, "bind-address", "", "IP address on which all ports listen (default: every interface).")
	flags.Uint16Var(&options.GRPCPort, "grpc-port", 9002, "Port of the ext_proc service.")
	flags.Uint16Var(&options.HealthPort, "grpc-health-port", 9003, "Port of the gRPC health service, without TLS.")
	flags.Uint16Var(&options.MetricsPort, "metrics-port", 9090, "Port of /metrics; 0 turns it off.")
	flags.BoolVar(&options.HealthChecking, "health-checking", false, "Serve the health service on --grpc-port too.")
	flags.BoolVar(&options.SecureServing, "secure-serving", true, "Use TLS on --grpc-port.")
	flags.StringVar(&options.CertPath, "cert-path", "", "Directory with tls.crt and tls.key, reloaded when they change (default: a self-signed certificate).")
	flags.DurationVar(&options.DrainTimeout, "drain-timeout", 25*time.Second, "How long requests in flight may take to finish after SIGTERM.")
	addIgnoredFlags(flags)
	return cmd
}

// addIgnoredFlags accepts the rest of lwepp's flags, with a notice, so that its manifests keep working.
func addIgnoredFlags(flags *pflag.FlagSet) {
	flags.IntSlice("endpoint-target-ports", nil, "")
	utilruntime.Must(flags.MarkDeprecated("endpoint-target-ports", "it is ignored: ports come from the pool's targetPorts"))
	for _, name := range []string{"zap-devel", "zap-encoder", "zap-log-level", "zap-stacktrace-level", "zap-time-encoding"} {
		flags.String(name, "", "")
		utilruntime.Must(flags.MarkDeprecated(name, "it is ignored: use -v"))
	}
	flags.Lookup("zap-devel").NoOptDefVal = "true"
}

// tunePickerMemory sets what the environment has not, and returns the runtime's memory limit.
func tunePickerMemory() int64 {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // the live heap is so small that the default collects it many times a second
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(picker.DefaultMemoryLimit)
	}
	return debug.SetMemoryLimit(-1)
}
