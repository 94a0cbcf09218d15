package faults

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// A site is a strict namespace whose pool, picker Service and routes never change. So its paths have
// stood for a while however far the caches lag, and the lanes change only its workloads, Gateways and grants.
// Each site has a route of its own, and a visitor: a route in the site before it, which needs a grant.
const (
	// sites are one for each lane, and the witness.
	sites = lanes + 1
	// witness is the index in homes of the last site. No lane touches it, so a dry run there shows whether the webhooks answer.
	witness = lanes + lanes
)

// site returns the place among a run's homes of a lane's site.
func site(lane int) int { return lanes + lane }

func visitorGrant(at place) putGrant {
	return putGrant{at, place{grpcRoutes, site((at.Lane - lanes + sites - 1) % sites), ""}, place{pools, at.Lane, ""}}
}

// openSites gives the lanes new sites, as soon as those are guarded.
func (r *run) openSites(ctx context.Context) error {
	var fresh [sites]string
	for i := range fresh {
		namespace := fixture.Annotated(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: fmt.Sprintf("site%d-", i)}},
			v1alpha1.ProtectionAnnotation, string(v1alpha1.ModeStrict))
		if err := r.cluster.Client.Create(ctx, namespace); err != nil {
			return err
		}
		fresh[i] = namespace.Name
		r.locked(func() { r.opened = append(r.opened, namespace.Name) })
	}
	for i, name := range fresh {
		for _, object := range siteObjects(name, fresh[(i+sites-1)%sites]) {
			if err := patiently(ctx, "a site", func() error {
				return client.IgnoreAlreadyExists(fixture.CreateWithStatus(ctx, r.cluster.Client, object))
			}); err != nil {
				return err
			}
		}
	}
	for _, name := range fresh {
		if err := r.awaitGuards(ctx, name); err != nil {
			return err
		}
	}
	now, err := r.journal.now(ctx)
	r.locked(func() {
		for i, name := range fresh {
			r.homes[site(i)], r.guardedSince[name] = name, now
		}
	})
	return err
}

func siteObjects(namespace, previous string) []client.Object {
	pool, picker := fixture.Pool(namespace, "a", "b"), fixture.Service(namespace, "b")
	route, grant := fixture.HTTPRoute(namespace, "own", pool), fixture.Grant(namespace, "x0", previous)
	route.Spec.ParentRefs = []gatewayv1.ParentReference{{Name: "x0"}, {Name: "x1"}}
	grant.Spec.From[0].Kind = gatewayv1.Kind(kinds[grpcRoutes].name)
	return []client.Object{
		workloadFixture(namespace, "x0", "a"), workloadFixture(namespace, "x1", "b"), fixture.Gateway(namespace, "x0"),
		picker, pool, grant, route, fixture.GRPCRoute(previous, "visitor", pool),
	}
}

// awaitGuards waits until every API server refuses to delete any link of a site that no lane has touched.
func (r *run) awaitGuards(ctx context.Context, namespace string) error {
	if !r.Webhooks {
		return nil
	}
	links := []client.Object{
		workloadFixture(namespace, "x0", ""), workloadFixture(namespace, "x1", ""), fixture.Gateway(namespace, "x0"), fixture.Grant(namespace, "x0", ""),
	}
	for _, server := range r.each {
		for _, link := range links {
			if err := patiently(ctx, "the guards", func() error {
				if answer := server.Delete(ctx, link, client.DryRunAll); !refusedAsCut(answer) {
					return errors.Join(fmt.Errorf("the delete of %T %s is not refused", link, client.ObjectKeyFromObject(link)), answer, r.replicas.revive(ctx))
				}
				return nil
			}); err != nil {
				return &violation{"unguarded", err.Error()}
			}
		}
	}
	return nil
}
