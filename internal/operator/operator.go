// Package operator wires the caches, the controllers and the webhooks into one process.
package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/controllers"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refusals"
	"github.com/poolwarden/poolwarden/internal/resource"
	"github.com/poolwarden/poolwarden/internal/usage"
	"github.com/poolwarden/poolwarden/webhooks"
)

// Run runs one replica until ctx ends or it loses the Lease.
func Run(ctx context.Context, config *rest.Config, o *Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := checkConnection(ctx, clientset); err != nil {
		return fmt.Errorf("cannot reach the cluster at %s: %w", config.Host, err)
	}
	server, err := resource.Connect(config)
	if err != nil {
		return err
	}
	mgr, err := newManager(config, clientset, o)
	if err != nil {
		return err
	}
	uncached, err := client.New(config, client.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), FieldOwner: v1alpha1.FieldManager,
	})
	if err != nil {
		return err
	}

	rules := policy.Policy{DefaultMode: o.defaultProtection, OperatorNamespace: o.namespace, EnforceReferences: o.referenceValidation == "enforce"}
	informers := informer.NewFactory(server)
	cache, live := usage.NewCache(informers), usage.NewLive(server)
	poolUsages := informer.New(informers, resource.PoolUsages, informer.Options[*v1alpha1.PoolUsage, v1alpha1.PoolUsage]{Summarize: informer.Whole[v1alpha1.PoolUsage]})
	recorder, collector := events.NewRecorder(ctx, clientset.CoreV1()), metrics.New(cache, poolUsages, rules)

	if err := errors.Join(
		runtimemetrics.Registry.Register(collector),
		mgr.Add(everyReplica{append(informer.Group{poolUsages}, cache.Group...)}),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", synced(cache.Group)),
		controllers.Setup(mgr, &controllers.Config{
			Policy: rules, PoolStatus: o.poolStatus, ShadowServices: o.shadowServices, GatewayControllers: o.gatewayControllers,
			Client: uncached, Clientset: clientset, Informers: informers, Cache: cache, Live: live, PoolUsages: poolUsages,
			Events: recorder, Metrics: collector,
		}),
	); err != nil {
		return err
	}
	if o.webhooks {
		handlers := &webhooks.Handlers{
			Policy: rules, Cache: cache, Live: live, Metrics: collector,
			Refusals: refusals.NewRecorder(ctx, uncached, recorder, collector),
		}
		if err := addWebhookServer(mgr, uncached, handlers, o); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

func checkConnection(ctx context.Context, clientset kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return clientset.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
}

func synced(caches informer.Group) healthz.Checker {
	return func(*http.Request) error {
		if !caches.HasSynced() {
			return errors.New("the caches have not synced")
		}
		return nil
	}
}

// everyReplica runs something whether or not this replica leads.
type everyReplica struct{ manager.Runnable }

func (everyReplica) NeedLeaderElection() bool { return false }
