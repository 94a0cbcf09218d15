package faults

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

// slowly runs a fault that takes seconds and cannot miss.
func (r *run) slowly(f fault, strike func() error) error {
	return r.besideLanes(func() error {
		r.tally.fault(f)
		return strike()
	})
}

// besideLanes runs the faults that take seconds in the background, one at a time.
func (r *run) besideLanes(strike func() error) error {
	r.slowFaults.Go(func() error {
		r.slow.Lock()
		defer r.slow.Unlock()
		return strike()
	})
	return nil
}

type freezeLeader struct{}

func (freezeLeader) kind() string { return "leader frozen" }

func (a freezeLeader) do(ctx context.Context, r *run) error {
	return r.slowly(a, func() error { return r.replicas.freeze(ctx) })
}

type restartAPIServer struct{}

func (restartAPIServer) kind() string { return "API server restarted" }

func (a restartAPIServer) do(ctx context.Context, r *run) error {
	return r.slowly(a, func() error {
		return r.replicas.outage(func() error { return r.cluster.RestartAPIServer(ctx) })
	})
}

// revoke takes from the operator's role the permission to list and watch a kind.
type revoke struct{ Resource resource }

func (a revoke) kind() string { return "list permission revoked: " + string(a.Resource) }

func (a revoke) do(ctx context.Context, r *run) error {
	return r.slowly(a, func() error {
		role := &rbacv1.ClusterRole{}
		if err := r.cluster.Client.Get(ctx, client.ObjectKey{Name: "poolwarden"}, role); err != nil {
			return err
		}
		granted := role.DeepCopy().Rules
		for i, rule := range granted {
			if slices.Contains(rule.Resources, string(a.Resource)) {
				role.Rules[i].Resources = slices.DeleteFunc(role.Rules[i].Resources, func(name string) bool { return name == string(a.Resource) })
				role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: rule.APIGroups, Resources: []string{string(a.Resource)}, Verbs: []string{"get", "patch"}})
			}
		}
		role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) == 0 })
		if err := r.cluster.Client.Update(ctx, role); err != nil {
			return err
		}
		if err := patiently(ctx, "the permission to go", func() error { return r.checkDenied(ctx, a.Resource) }); err != nil {
			return err
		}
		r.injector.cut(a.Resource) // an open watch outlives the permission
		time.Sleep(time.Second)
		role.Rules = granted
		return r.cluster.Client.Update(ctx, role)
	})
}

// checkDenied returns an error unless the operator is forbidden to list a kind.
func (r *run) checkDenied(ctx context.Context, kind resource) error {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               serviceaccount.MakeUsername(names.DefaultNamespace, names.ServiceAccount),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Group: kind.group(), Resource: string(kind)},
	}}
	if err := r.cluster.Client.Create(ctx, review); err != nil || !review.Status.Allowed {
		return err
	}
	return errors.New(review.Status.Reason)
}

// reinstall deletes a CRD, and with it all its objects, and installs it again.
type reinstall struct{ Resource resource }

func (a reinstall) kind() string { return "CRD reinstalled: " + string(a.Resource) }

func (a reinstall) do(ctx context.Context, r *run) error {
	return r.slowly(a, func() error {
		crd, err := readCRD(ctx, a.Resource)
		if err != nil {
			return err
		}
		allow := `{"metadata":{"annotations":{"` + v1alpha1.ProtectionAnnotation + `":"none"}}}`
		if err := r.cluster.Client.Patch(ctx, crd.DeepCopy(), client.RawPatch(client.Merge.Type(), []byte(allow))); err != nil {
			return err
		}
		if err := r.cluster.Client.Delete(ctx, crd); err != nil {
			return err
		}
		if err := patiently(ctx, "the CRD to go", func() error {
			if r.journal.latest().get(crds, "", crd.Name) == nil {
				return nil
			}
			return errors.Join(errors.New(crd.Name+" is still there"), r.finishOthers(ctx, func(kind resource, _ client.Object) bool { return kind == a.Resource }))
		}); err != nil {
			return &violation{"wedged", err.Error()}
		}
		time.Sleep(time.Second)
		// No other step changes a CRD, so only here can that cache be made late.
		if err := errors.Join(delayWatch{crds, 2 * lag}.do(ctx, r), r.cluster.Client.Create(ctx, crd)); err != nil {
			return err
		}
		if err := r.cluster.WaitForCRD(ctx, crd.Name); err != nil {
			return err
		}
		if err := r.cluster.RestartControllerManager(ctx); err != nil {
			return err
		}
		return r.openSites(ctx)
	})
}

func readCRD(ctx context.Context, r resource) (*apiextensionsv1.CustomResourceDefinition, error) {
	path, err := controlplane.CRD(ctx, string(r))
	if err != nil {
		return nil, err
	}
	manifest, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	return crd, yaml.Unmarshal(manifest, crd)
}
