package picker

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
)

// EndpointSource says where a picker finds its pool's endpoints.
type EndpointSource string

const (
	// FromPods watches the Pods that the pool selects.
	FromPods EndpointSource = "pods"
	// FromSlices watches the EndpointSlices of the pool's shadow Service.
	FromSlices EndpointSource = "slices"
)

// maxFallbacks keeps the destination header short, and a pick close to linear.
const maxFallbacks = 16

// Options holds the flags of `poolwarden picker`.
type Options struct {
	Pool           types.NamespacedName
	PoolGroup      string
	EndpointSource EndpointSource
	Zone           string
	// Fallbacks is how many more endpoints follow the chosen one, for retries.
	Fallbacks int

	// BindAddress is an IP address, or empty for every interface.
	BindAddress string
	GRPCPort    uint16
	HealthPort  uint16
	// MetricsPort is zero for no metrics.
	MetricsPort uint16
	// HealthChecking serves the health service on GRPCPort too.
	HealthChecking bool
	SecureServing  bool
	// CertPath is a directory with tls.crt and tls.key, or empty for a self-signed certificate.
	CertPath     string
	DrainTimeout time.Duration
	// MemoryLimit is the Go runtime's limit, in bytes. The picker refuses work that would not fit in it.
	MemoryLimit int64
}

// Validate names the first flag that is wrong.
func (o Options) Validate() error {
	if o.Pool.Name == "" {
		return errors.New("--pool-name is required")
	}
	if problems := validation.IsDNS1123Subdomain(o.Pool.Name); len(problems) > 0 {
		return fmt.Errorf("--pool-name %q: %s", o.Pool.Name, strings.Join(problems, "; "))
	}
	if problems := validation.IsDNS1123Label(o.Pool.Namespace); len(problems) > 0 {
		return fmt.Errorf("--pool-namespace %q: %s", o.Pool.Namespace, strings.Join(problems, "; "))
	}
	if _, err := netip.ParseAddr(o.BindAddress); err != nil && o.BindAddress != "" {
		return fmt.Errorf("--bind-address %q: must be an IP address, without a port", o.BindAddress)
	}
	switch {
	case o.PoolGroup != inferencev1.GroupName:
		return fmt.Errorf("--pool-group %q: only %s is supported", o.PoolGroup, inferencev1.GroupName)
	case o.EndpointSource != FromPods && o.EndpointSource != FromSlices:
		return fmt.Errorf("--endpoint-source %q: must be %s or %s", o.EndpointSource, FromPods, FromSlices)
	case o.Zone != "" && o.EndpointSource != FromSlices:
		return fmt.Errorf("--zone needs --endpoint-source=%s: Pods do not show their zone", FromSlices)
	case o.Fallbacks < 0 || o.Fallbacks > maxFallbacks:
		return fmt.Errorf("--fallbacks %d: must be from 0 to %d", o.Fallbacks, maxFallbacks)
	case o.GRPCPort == 0 || o.HealthPort == 0:
		return errors.New("--grpc-port and --grpc-health-port must be from 1 to 65535")
	case o.CertPath != "" && !o.SecureServing:
		return errors.New("--cert-path has no use with --secure-serving=false")
	case o.DrainTimeout < 0:
		return fmt.Errorf("--drain-timeout %s: must not be negative", o.DrainTimeout)
	}
	return nil
}
