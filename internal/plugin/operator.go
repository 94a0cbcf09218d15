package plugin

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// operator is what the cluster shows of the installation. A caller who may not
// read it gets the usual one: in its default namespace, running, with webhooks.
type operator struct {
	namespace   string
	webhooksOff bool
	down        bool
}

func (c *Cluster) findOperator(ctx context.Context) (operator, error) {
	found := operator{namespace: c.settings.OperatorNamespace}
	configuration, err := c.builtIn.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, names.WebhookConfiguration, metav1.GetOptions{})
	switch {
	case err == nil:
		for _, webhook := range configuration.Webhooks {
			if service := webhook.ClientConfig.Service; service != nil {
				found.namespace = cmp.Or(found.namespace, service.Namespace)
			}
		}
	case apierrors.IsNotFound(err):
		found.webhooksOff = true
	case !unreadable(err):
		return operator{}, err
	}
	found.namespace = cmp.Or(found.namespace, names.DefaultNamespace)

	lease, err := c.builtIn.CoordinationV1().Leases(found.namespace).Get(ctx, names.Lease, metav1.GetOptions{})
	if err == nil {
		found.down = abandoned(lease.Spec, time.Now())
	} else if !apierrors.IsNotFound(err) && !unreadable(err) {
		return operator{}, err
	}
	return found, nil
}

// abandoned allows a second lease duration for a takeover, and for the caller's clock.
func abandoned(lease coordinationv1.LeaseSpec, now time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(lease.HolderIdentity, "") == "" || lease.RenewTime == nil || now.Sub(lease.RenewTime.Time) > 2*duration
}

// modeSource says how the mode of an object is known.
type modeSource string

const (
	fromOperatorNamespace modeSource = "OperatorNamespace"
	fromObject            modeSource = "Object"
	fromNamespace         modeSource = "Namespace"
	fromFlag              modeSource = "Flag"
	fromRecord            modeSource = "PoolUsage"
	assumed               modeSource = "Assumed"
)

var modeSourceText = map[modeSource]string{
	fromOperatorNamespace: "as always in the operator's namespace",
	fromObject:            "from its annotation",
	fromNamespace:         "from its namespace",
	fromFlag:              "from --default-protection",
	fromRecord:            "as the operator last recorded in a PoolUsage",
	assumed:               "assumed: the operator's default or the namespace could not be read; see --default-protection",
}

// policyFor returns the operator's policy as it applies to a target.
func (p *picture) policyFor(target refs.Target) (policy.Policy, modeSource) {
	told := p.cluster.settings.DefaultMode
	rules := policy.Policy{DefaultMode: cmp.Or(told, v1alpha1.ModeRefuse), OperatorNamespace: p.operator.namespace}
	switch {
	case target.Namespace == rules.OperatorNamespace:
		return rules, fromOperatorNamespace
	case target.Protection != nil:
		return rules, fromObject
	case p.Namespace(target.Namespace).Protection != nil:
		return rules, fromNamespace
	case told != "" && len(p.gaps(source{kindNamespace, target.Namespace})) == 0:
		return rules, fromFlag
	}
	if mode := p.recordedMode(target); mode != "" {
		rules.DefaultMode = mode
		return rules, fromRecord
	}
	return rules, assumed
}

// recordedMode returns the mode that the operator last gave to a pool with no
// annotation in the target's namespace, trying the nearest pools first.
func (p *picture) recordedMode(target refs.Target) v1alpha1.Mode {
	inherited := func(pools ...*refs.Pool) v1alpha1.Mode {
		for _, pool := range pools {
			if pool != nil && pool.Namespace == target.Namespace && pool.Protection == nil && p.recordOf(pool.Target).Mode != "" {
				return p.recordOf(pool.Target).Mode
			}
		}
		return ""
	}
	if mode := inherited(append(p.PoolsOf(target.Ref), p.Pool(target.Ref))...); mode != "" || len(p.records) == 0 {
		return mode
	}
	return inherited(p.Pools()...)
}

// recordOf returns a pool's PoolUsage status, unless that is about an earlier pool of the name.
func (p *picture) recordOf(pool refs.Target) v1alpha1.PoolUsageStatus {
	if record := p.records[pool.Key()]; record.PoolUID == pool.UID {
		return record
	}
	return v1alpha1.PoolUsageStatus{}
}
