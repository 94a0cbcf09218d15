package operator

import (
	"crypto/tls"
	"net/http"
	"os"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/names"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=poolwarden-system,resources=leases,verbs=create
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=poolwarden-system,resources=leases,resourceNames=poolwarden,verbs=get;update
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

func newManager(config *rest.Config, o *Options) (manager.Manager, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	renewDeadline, retryPeriod := o.leaseDuration*2/3, o.leaseDuration*2/15
	// The manager's own lock would write an Event at every start.
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, o.namespace, names.Lease,
		resourcelock.ResourceLockConfig{Identity: hostname + "_" + string(uuid.NewUUID())}, config, renewDeadline)
	if err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme:                 kube.NewScheme(),
		HealthProbeBindAddress: o.probeAddress,
		PprofBindAddress:       o.pprofAddress,
		Metrics: metricsserver.Options{
			BindAddress:    o.metricsAddress,
			SecureServing:  true,
			FilterProvider: filters.WithAuthenticationAndAuthorization,
		},
	}
	if o.leaderElect {
		options.LeaderElection, options.LeaderElectionID, options.LeaderElectionResourceLockInterface = true, names.Lease, lock
		options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &o.leaseDuration, &renewDeadline, &retryPeriod
		options.LeaderElectionReleaseOnCancel = true
	}
	mgr, err := manager.New(config, options)
	if err != nil || o.metricsAddress == "0" {
		return mgr, err
	}
	// The metrics server makes its keys before it listens, and has no check of its own.
	return mgr, mgr.AddReadyzCheck("metrics", servesTLS(o.metricsAddress))
}

// servesTLS passes while a TLS server answers at an address of this process.
// It finishes the handshake, because the server would log one that is cut short.
func servesTLS(address string) healthz.Checker {
	dialer := tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}} //nolint:gosec // nothing is sent
	return func(r *http.Request) error {
		conn, err := dialer.DialContext(r.Context(), "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
