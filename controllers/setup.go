package controllers

import (
	"errors"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// When says which pools get something.
type When string

// The values of When.
const (
	Always     When = "always"
	WhileInUse When = "in-use"
	WhileHeld  When = "held"
	Never      When = "never"
)

// Config is what the controllers work with. Its caches are started by the caller.
type Config struct {
	Policy policy.Policy
	// PoolStatus says which pools get an entry in status.parents.
	PoolStatus When
	// ShadowServices says which pools get a shadow Service.
	ShadowServices When
	// GatewayControllers are those on whose behalf to write per-gateway status.
	GatewayControllers []string

	// Client must not read from a cache.
	Client     client.Client
	Clientset  kubernetes.Interface
	Informers  *informer.Factory
	Cache      *usage.Cache
	Live       *usage.Live
	PoolUsages *informer.Store[v1alpha1.PoolUsage]
	Events     *events.Recorder
	Metrics    *metrics.Metrics

	lastRelease atomic.Pointer[time.Time]
}

// Setup adds every controller to the manager.
func Setup(mgr manager.Manager, config *Config) error {
	return errors.Join(
		setupProtection(mgr, config),
		setupPoolUsage(mgr, config),
		setupPoolStatus(mgr, config),
		setupServiceStatus(mgr, config),
	)
}

func (c *Config) applies(when When, u policy.Usage) bool {
	return when == Always || (when == WhileInUse && u.InUse()) || (when == WhileHeld && c.Policy.Holds(u))
}

// marksDue reports whether the protection controller is about to write the object.
func (c *Config) marksDue(u policy.Usage) bool {
	return c.Policy.Marks(u) != policy.Marks{Finalizer: u.Target.HasFinalizer(), Role: u.Target.Role}
}

// releasing reports whether the protection controller is in a burst of releases.
func (c *Config) releasing() bool {
	last := c.lastRelease.Load()
	return last != nil && time.Since(*last) < statusDelay
}

// protectiveConditions returns InUse and DeletionBlocked.
func (c *Config) protectiveConditions(u policy.Usage, before []metav1.Condition) []metav1.Condition {
	return []metav1.Condition{policy.InUse(u, c.Cache.Unreadable()), c.Policy.DeletionBlocked(u, before, time.Now())}
}

// publishedConditions returns the conditions of a PoolUsage, which may be nil,
// unless they are about an earlier pool of the same name.
func publishedConditions(poolUsage *v1alpha1.PoolUsage, pool *refs.Pool) []metav1.Condition {
	if poolUsage == nil || poolUsage.Status.PoolUID != pool.UID {
		return nil
	}
	return poolUsage.Status.Conditions
}
