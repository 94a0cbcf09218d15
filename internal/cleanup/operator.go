package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
)

const (
	pollInterval = 250 * time.Millisecond
	// podTimeout is well over the Pods' grace period.
	podTimeout = 2 * time.Minute
	// reactionTime covers a standby's longest wait between two tries for the Lease, 4.4 seconds by default.
	reactionTime = 5 * time.Second
)

// withoutOperator runs work once no operator shows any sign of life, and holds
// the Lease meanwhile, so that one that starts now does nothing until work is done.
// No single sign is enough: a crashing replica holds no Lease, and one on a workstation has no Pod.
func (c *cleaner) withoutOperator(ctx context.Context, work func(context.Context) error) error {
	for _, check := range []func(context.Context) error{c.checkNamespace, c.checkDeployment, c.awaitPods} {
		if err := check(ctx); err != nil {
			return err
		}
	}
	lease, err := c.awaitSilence(ctx, untilTakeover)
	if err != nil {
		return err
	}
	return c.holding(ctx, lease, work)
}

// afterUninstall is withoutOperator for a post-delete hook. The operator's rights went with its Deployment,
// so its Pods can neither put anything back nor release the Lease, and there is no reason to wait for either.
// A leader that runs with other rights still shows, because it renews the Lease.
func (c *cleaner) afterUninstall(ctx context.Context, work func(context.Context) error) error {
	if deployment, err := c.getDeployment(ctx); err != nil {
		return err
	} else if deployment != nil {
		fmt.Fprintln(c.out, "The operator is still installed, as after a non-cascading delete. Nothing was changed.")
		return nil
	}
	lease, err := c.awaitSilence(ctx, untilRenewal)
	if err != nil {
		return err
	}
	return c.holding(ctx, lease, work)
}

// checkNamespace keeps the other checks from looking in the wrong place.
func (c *cleaner) checkNamespace(ctx context.Context) error {
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := c.client.Get(ctx, client.ObjectKey{Name: names.WebhookConfiguration}, &configuration); err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, webhook := range configuration.Webhooks {
		if service := webhook.ClientConfig.Service; service != nil && service.Namespace != c.namespace {
			return fmt.Errorf("the webhooks show that poolwarden was installed in another namespace: pass --namespace=%s", service.Namespace)
		}
	}
	return nil
}

// getDeployment returns nil if the operator's Deployment is gone or going.
func (c *cleaner) getDeployment(ctx context.Context) (*appsv1.Deployment, error) {
	var deployment appsv1.Deployment
	if err := c.client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: names.Deployment}, &deployment); err != nil || deployment.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &deployment, nil
}

func (c *cleaner) checkDeployment(ctx context.Context) error {
	if deployment, err := c.getDeployment(ctx); deployment == nil || ptr.Deref(deployment.Spec.Replicas, 1) == 0 {
		return err
	}
	return fmt.Errorf("the operator is still deployed, and would put everything back: uninstall it first, or run: kubectl -n %s scale deployment/%s --replicas=0",
		c.namespace, names.Deployment)
}

func (c *cleaner) awaitPods(ctx context.Context) error {
	var waitingFor string
	err := wait.PollUntilContextTimeout(ctx, pollInterval, podTimeout, true, func(context.Context) (bool, error) {
		var pods corev1.PodList
		if err := c.client.List(ctx, &pods, client.InNamespace(c.namespace), client.MatchingLabels{names.PodLabel: names.Deployment}); err != nil {
			return false, err
		}
		at := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return mayRun(&pod, time.Now()) })
		if at >= 0 && pods.Items[at].Name != waitingFor {
			waitingFor = pods.Items[at].Name
			fmt.Fprintf(c.out, "Waiting for Pod %s/%s to end.\n", c.namespace, waitingFor)
		}
		return at < 0, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("the operator's Pod %s/%s is still running after %s", c.namespace, waitingFor, podTimeout)
	}
	return err
}

// mayRun gives up on a Pod whose grace period is over. On a lost node it would
// stay for ever, and if it does run it still needs the Lease.
func mayRun(pod *corev1.Pod, now time.Time) bool {
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return !ended && (pod.DeletionTimestamp == nil || pod.DeletionTimestamp.After(now))
}

// awaitSilence returns the Lease once nobody has renewed or taken it, nor reacted to the
// decoy, for as long as patience says. The Lease has no resource version if there is none.
func (c *cleaner) awaitSilence(ctx context.Context, patience func(*coordinationv1.Lease) time.Duration) (_ *coordinationv1.Lease, err error) {
	first, err := c.getLease(ctx)
	if err != nil {
		return nil, err
	}
	decoy, err := c.placeDecoy(ctx)
	if err != nil {
		return nil, fmt.Errorf("creating a PoolUsage to see whether an operator reacts: %w", err)
	} else if decoy != nil {
		defer func() { err = errors.Join(err, client.IgnoreNotFound(c.delete(context.WithoutCancel(ctx), decoy))) }()
	}

	silence := patience(first)
	fmt.Fprintf(c.out, "Watching for a running operator for %s.\n", silence.Round(time.Second))
	deadline := time.Now().Add(silence)
	return first, wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		latest, err := c.getLease(ctx)
		if err != nil {
			return false, err
		}
		if holder(latest) != "" && !latest.Spec.RenewTime.Equal(first.Spec.RenewTime) {
			return false, fmt.Errorf("an operator is running, and would put everything back: %q holds the Lease %s/%s", holder(latest), c.namespace, names.Lease)
		}
		*first = *latest // it may have been released or deleted
		if decoy != nil {
			if err := c.client.Get(ctx, client.ObjectKeyFromObject(decoy), &v1alpha1.PoolUsage{}); apierrors.IsNotFound(err) {
				return false, errors.New("an operator is running, and would put everything back: it has just removed a PoolUsage that has no pool")
			} else if err != nil {
				return false, err
			}
		}
		return time.Now().After(deadline), nil
	})
}

// placeDecoy creates a PoolUsage that has no pool. Any operator deletes that at
// once, even one with no leader election or in another namespace. Without the CRD it returns nil.
func (c *cleaner) placeDecoy(ctx context.Context) (*v1alpha1.PoolUsage, error) {
	crd, err := c.server.Get(ctx, kinds.PoolUsageKind.CRD())
	if err != nil || crd == nil || crd.Meta().Terminating() {
		return nil, err
	}
	decoy := &v1alpha1.PoolUsage{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "poolwarden-cleanup-"}}
	return decoy, c.client.Create(ctx, decoy)
}
