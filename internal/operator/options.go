package operator

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// Options are the operator's flags.
type Options struct {
	namespace           string
	defaultProtection   v1alpha1.Mode
	referenceValidation string
	poolStatus          policy.When
	shadowServices      policy.When
	gatewayControllers  []string
	// referrers are what Complete makes of referrerFlags.
	referrerFlags []string
	referrers     []v1alpha1.Referrer

	webhooks     bool
	certDir      string
	certValidity time.Duration

	leaderElect   bool
	leaseDuration time.Duration

	webhookAddress, metricsAddress, probeAddress, pprofAddress string
}

// AddFlags binds the options to flags, with their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), names.DefaultNamespace),
		"The operator's own namespace, in which nothing is protected. $POD_NAMESPACE sets the default.")
	choose(flags, &o.defaultProtection, "default-protection", "What a delete does to an object in use, where no annotation says.",
		v1alpha1.ModeRefuse, v1alpha1.ModeHold, v1alpha1.ModeNone, v1alpha1.ModeStrict)
	choose(flags, &o.referenceValidation, "reference-validation", "Whether a mistaken new reference draws a warning or is refused.", "warn", "enforce")
	choose(flags, &o.poolStatus, "pool-status", "When a pool gets an entry with InUse and DeletionBlocked in its status.parents.",
		policy.WhileHeld, policy.WhileInUse, policy.Never)
	choose(flags, &o.shadowServices, "shadow-services", "When a pool gets a headless Service. Unless always, the operator watches all Pods.",
		policy.Always, policy.WhileInUse, policy.Never)
	flags.StringSliceVar(&o.gatewayControllers, "gateway-controller-name", nil,
		"A gateway controller that writes no pool status, for whose Gateways to write Accepted and ResolvedRefs. Repeatable.")
	flags.StringArrayVar(&o.referrerFlags, "referrer", nil,
		"Another kind whose objects use pools, as YAML or JSON with group, kind, plural, versions and backendRefs. Repeatable.")

	flags.BoolVar(&o.webhooks, "webhooks", true, "Serve the admission webhooks. Without them, every protected delete is held.")
	flags.StringVar(&o.certDir, "webhook-cert-dir", "", "A directory with a tls.crt and tls.key that something else renews. If empty, the operator issues its own.")
	flags.DurationVar(&o.certValidity, "webhook-cert-validity", 365*24*time.Hour, "The life of a self-issued certificate. Its CA lasts three times as long.")

	flags.BoolVar(&o.leaderElect, "leader-elect", true, "Run the controllers only while holding the Lease.")
	flags.DurationVar(&o.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long after a leader falls silent another replica takes over.")

	flags.StringVar(&o.webhookAddress, "webhook-bind-address", ":9443", "Where to serve the webhooks.")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", ":8443", `Where to serve metrics, over HTTPS to authorized clients. "0" turns that off.`)
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", `Where to serve /healthz and /readyz. "0" turns that off.`)
	flags.StringVar(&o.pprofAddress, "pprof-bind-address", "0", `Where to serve profiles, to anyone who can connect. "0" turns that off.`)
}

var controllerName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?/\S+$`)

// Complete checks what parsing the flags did not, and registers the configured referrers.
func (o *Options) Complete() (err error) {
	if o.referrers, err = configureReferrers(o.referrerFlags); err != nil {
		return err
	}
	if problems := validation.IsDNS1123Label(o.namespace); len(problems) > 0 {
		return fmt.Errorf("--namespace: %q is not the name of a namespace", o.namespace)
	}
	for _, name := range o.gatewayControllers {
		if !controllerName.MatchString(name) {
			return fmt.Errorf("--gateway-controller-name: %q is not a controller name such as example.com/gateway-controller", name)
		}
	}
	if o.certValidity < 5*time.Second || o.certValidity > 30*365*24*time.Hour {
		return errors.New("--webhook-cert-validity must be between 5s and 30 years")
	}
	if o.leaseDuration < 2*time.Second {
		return errors.New("--leader-elect-lease-duration must be at least 2s")
	}
	for flag, address := range map[string]string{"metrics": o.metricsAddress, "health-probe": o.probeAddress, "pprof": o.pprofAddress} {
		if _, _, err := splitAddress(address); err != nil && address != "0" {
			return fmt.Errorf("--%s-bind-address: %w", flag, err)
		}
	}
	if _, _, err := splitAddress(o.webhookAddress); err != nil {
		return fmt.Errorf("--webhook-bind-address: %w", err)
	}
	return nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, text, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(text, 10, 16)
	if err != nil || portErr != nil || number == 0 {
		return "", 0, fmt.Errorf("%q is not [HOST]:PORT", address)
	}
	return host, int(number), nil
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

// choose adds such a flag. The first word is its default.
func choose[T ~string](flags *pflag.FlagSet, value *T, name, usage string, allowed ...T) {
	*value = allowed[0]
	flags.Var(choice[T]{value, allowed}, name, usage)
}

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Set(text string) error {
	word := T(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(c.allowed, word) {
		return fmt.Errorf("must be one of %s", c.Type())
	}
	*c.value = word
	return nil
}

func (c choice[T]) Type() string {
	words := make([]string, len(c.allowed))
	for i, word := range c.allowed {
		words[i] = string(word)
	}
	return strings.Join(words, "|")
}
