package controllers

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/status"
	"github.com/poolwarden/poolwarden/internal/usage"
	"github.com/poolwarden/poolwarden/internal/write"
)

// serviceStatus keeps InUse and DeletionBlocked on picker Services, and on no others.
type serviceStatus struct {
	*Config

	pacer *pacer
}

func setupServiceStatus(mgr manager.Manager, config *Config) error {
	r := &serviceStatus{Config: config, pacer: newPacer()}
	return loop{
		name: "service-status", kind: refs.KindService, workers: 4, delay: statusDelay,
		needs: r.Cache.Group, watch: r.Cache.OnChange, reconcile: r.reconcile,
	}.addTo(mgr)
}

func (r *serviceStatus) reconcile(ctx context.Context, ref refs.Ref) (time.Duration, error) {
	service := r.Cache.Service(ref)
	if service == nil {
		r.pacer.forget(ref)
		return 0, nil
	}
	u := usage.Of(r.Cache, service.Target)
	var wanted, conditions []metav1.Condition
	if u.Managed() {
		wanted = r.protectiveConditions(u, service.Conditions)
		conditions = status.Merge(service.Conditions, wanted...)
	} else if len(service.Conditions) == 0 {
		r.pacer.forget(ref)
	}
	if !equality.Semantic.DeepEqual(conditions, service.Conditions) {
		wait, err := r.pacer.writeStatus(ref, r.marksDue(u), fmt.Sprint(service.UID, wanted), func() error {
			return write.ServiceConditions(ctx, r.Client, service, conditions)
		})
		if wait > 0 || err != nil {
			return wait, err
		}
		r.Events.Transitions(service.Object, service.Conditions, conditions)
	}
	return policy.RefusalExpiresIn(conditions, time.Now()), nil
}
