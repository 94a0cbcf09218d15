package cleanup

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/names"
)

// client-go's elector is not used: it would wait out a whole term of a leader
// that died long ago, and keep trying where there is no namespace for a Lease.
const (
	identity      = "poolwarden-cleanup"
	leaseSeconds  = 15
	renewInterval = 2 * time.Second
)

// getLease returns an empty Lease if there is none.
func (c *cleaner) getLease(ctx context.Context) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: names.Lease}}
	return lease, client.IgnoreNotFound(c.client.Get(ctx, client.ObjectKeyFromObject(lease), lease))
}

func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

func term(lease *coordinationv1.Lease) time.Duration {
	return time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
}

// untilTakeover returns the time within which a leader renews the Lease, or else a standby takes it.
func untilTakeover(lease *coordinationv1.Lease) time.Duration {
	return remaining(lease, time.Now()) + reactionTime
}

// untilRenewal returns what is left of the first fifth of the term. A live leader renews the Lease sooner than that.
func untilRenewal(lease *coordinationv1.Lease) time.Duration {
	return max(0, remaining(lease, time.Now())-term(lease)*4/5)
}

// remaining returns how much of its holder's term is left, which is never more than one term however the clocks differ.
func remaining(lease *coordinationv1.Lease, now time.Time) time.Duration {
	if holder(lease) == "" || lease.Spec.RenewTime == nil {
		return 0
	}
	return max(0, min(term(lease), lease.Spec.RenewTime.Add(term(lease)).Sub(now)))
}

// holding takes the Lease, if it has not changed since it was read, and deletes
// it after work. Work is cancelled if the Lease is lost.
func (c *cleaner) holding(ctx context.Context, lease *coordinationv1.Lease, work func(context.Context) error) error {
	if err := c.claim(ctx, lease); cannotExist(err) {
		return work(ctx) // no operator can have it either
	} else if err != nil {
		return fmt.Errorf("taking the Lease %s/%s: %w", c.namespace, names.Lease, err)
	}

	workCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	done := make(chan error)
	go func() { done <- work(workCtx) }()
	for renew := time.Tick(renewInterval); ; {
		select {
		case <-renew:
			if err := c.claim(ctx, lease); err != nil && !cannotExist(err) {
				cancel(fmt.Errorf("renewing the Lease: %w", err))
				return <-done
			}
		case err := <-done:
			unchanged := client.Preconditions{ResourceVersion: &lease.ResourceVersion}
			return errors.Join(err, client.IgnoreNotFound(c.client.Delete(context.WithoutCancel(ctx), lease, unchanged)))
		}
	}
}

func (c *cleaner) claim(ctx context.Context, lease *coordinationv1.Lease) error {
	ctx, cancel := context.WithTimeout(ctx, leaseSeconds*time.Second*2/3)
	defer cancel()
	lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new(identity), LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro())}
	if lease.ResourceVersion == "" {
		return c.client.Create(ctx, lease)
	}
	return c.client.Update(ctx, lease)
}

// cannotExist reports whether a Lease was not written because its namespace is gone or going.
func cannotExist(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
