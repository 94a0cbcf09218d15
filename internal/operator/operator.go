// Package operator wires the caches, the controllers and the webhooks into one process.
package operator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/controllers"
	"github.com/poolwarden/poolwarden/datastore"
	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/shadow"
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
	if err := checkReferrers(clientset.Discovery(), o.referrers); err != nil {
		return err
	}
	server, err := kube.Connect(config)
	if err != nil {
		return err
	}
	mgr, err := newManager(config, o)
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
	cache, state := evidence.NewCache(server), &health.State{}
	live, recorder, collector := evidence.NewLive(server, cache), events.NewRecorder(ctx, clientset.CoreV1()), metrics.New(cache, rules, state)
	endpoints, endpointsReadable := datastore.NewSliceSource(clientset, datastore.SliceOptions{}), healthz.Ping
	if o.shadowServices != policy.Always {
		endpoints, endpointsReadable = datastore.NewPodSource(clientset, datastore.PodOptions{}), podsReadable(clientset)
	}

	protection := &controllers.ProtectionReconciler{Client: uncached, Cache: cache, Live: live, Policy: rules, Failures: &state.Marks}
	release := &controllers.ReleaseReconciler{
		Client: uncached, Cache: cache, Live: live, Policy: rules, Events: recorder, Metrics: collector, Failures: &state.Releases, Released: protection.Forget,
	}
	if err := errors.Join(
		runtimemetrics.Registry.Register(collector),
		mgr.Add(everyReplica{cache}),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", synced(cache.Group)),
		mgr.AddReadyzCheck("endpoints", endpointsReadable),
		protection.SetupWithManager(mgr),
		release.SetupWithManager(mgr),
		(&controllers.PoolUsageReconciler{
			Client: uncached, Cache: cache, Live: live, Policy: rules, Events: recorder, Health: state, Releasing: release.Releasing,
			Shadows: shadow.NewKeeper(uncached, server, cache), ShadowServices: o.shadowServices, Endpoints: endpoints, Referrers: o.referrers,
		}).SetupWithManager(mgr),
		(&controllers.PoolStatusReconciler{
			Client: uncached, Cache: cache, Policy: rules, When: o.poolStatus, GatewayControllers: o.gatewayControllers,
		}).SetupWithManager(mgr),
		(&controllers.ServiceStatusReconciler{Client: uncached, Cache: cache, Policy: rules, Events: recorder, Health: state}).SetupWithManager(mgr),
	); err != nil {
		return err
	}
	if o.webhooks {
		handlers := &webhooks.Handlers{
			Policy: rules, Cache: cache, Live: live, Events: recorder, Metrics: collector,
			Refusals: webhooks.NewRefusals(ctx, uncached, recorder),
		}
		paths := &controllers.PathWebhooksReconciler{Client: uncached, Clientset: clientset, Cache: cache, Health: state, Namespace: o.namespace}
		probes := &controllers.WebhookHealthReconciler{
			Clientset: clientset, Caches: cache.Group, Namespace: o.namespace, Check: &state.Webhooks, OnConfigurationChange: paths.OnFirstChange,
		}
		if err := errors.Join(addWebhookServer(mgr, uncached, handlers, o), paths.SetupWithManager(mgr), probes.SetupWithManager(mgr)); err != nil {
			return err
		}
	} else {
		state.Webhooks.Set(policy.WebhooksOff())
		state.PathWebhooks.Set(policy.WebhooksOff())
	}
	return mgr.Start(ctx)
}

func checkConnection(ctx context.Context, clientset kubernetes.Interface) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	return clientset.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
}

func synced(caches kube.Group) healthz.Checker {
	return func(*http.Request) error {
		if !caches.HasSynced() {
			return errors.New("the caches have not synced")
		}
		return nil
	}
}

// podsReadable passes once Pods have been listed. Only the leader watches them, so no cache can vouch for that right.
func podsReadable(clientset kubernetes.Interface) healthz.Checker {
	var listed atomic.Bool
	return func(r *http.Request) (err error) {
		if !listed.Load() {
			_, err = clientset.CoreV1().Pods(metav1.NamespaceAll).List(r.Context(), metav1.ListOptions{Limit: 1})
			listed.Store(err == nil)
		}
		return err
	}
}

// everyReplica runs something whether or not this replica leads.
type everyReplica struct{ manager.Runnable }

func (everyReplica) NeedLeaderElection() bool { return false }
