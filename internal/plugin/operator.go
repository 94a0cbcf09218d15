package plugin

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/names"
)

// Operator is what the cluster shows of the installation. A caller who may not
// read it gets the usual one: in its default namespace, running, with webhooks.
type Operator struct {
	Namespace   string
	WebhooksOff bool
	// GuardsOff is set if no webhook guards the rest of a serving path.
	GuardsOff bool
	Down      bool
}

func (c *Cluster) findOperator(ctx context.Context) (Operator, error) {
	found := Operator{Namespace: c.settings.OperatorNamespace}
	configuration, err := c.BuiltIn.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, names.WebhookConfiguration, metav1.GetOptions{})
	switch {
	case err == nil:
		for _, webhook := range configuration.Webhooks {
			if service := webhook.ClientConfig.Service; service != nil {
				found.Namespace = cmp.Or(found.Namespace, service.Namespace)
			}
		}
	case apierrors.IsNotFound(err):
		found.WebhooksOff = true
	case !kube.IsLasting(err):
		return Operator{}, err
	}
	found.Namespace = cmp.Or(found.Namespace, names.DefaultNamespace)

	_, err = c.BuiltIn.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, names.PathWebhookConfiguration, metav1.GetOptions{})
	if found.GuardsOff = apierrors.IsNotFound(err); err != nil && !found.GuardsOff && !kube.IsLasting(err) {
		return Operator{}, err
	}

	lease, err := c.BuiltIn.CoordinationV1().Leases(found.Namespace).Get(ctx, names.Lease, metav1.GetOptions{})
	if err == nil {
		found.Down = abandoned(lease.Spec, time.Now())
	} else if !apierrors.IsNotFound(err) && !kube.IsLasting(err) {
		return Operator{}, err
	}
	return found, nil
}

// abandoned allows a second lease duration for a takeover, and for the caller's clock.
func abandoned(lease coordinationv1.LeaseSpec, now time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil || now.Sub(lease.RenewTime.Time) > 2*duration
}
