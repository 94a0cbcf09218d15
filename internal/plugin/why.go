package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

type whyReport struct {
	summary

	Gateways   []attachment `json:"gateways,omitempty"`
	NotCounted []bystander  `json:"notCounted,omitempty"`
	// NotSearched is where more routes that do not count could be.
	NotSearched []gap `json:"notSearched,omitempty"`
	// Pools has the pool itself, or those whose picker the Service is.
	Pools []poolDetail `json:"pools,omitempty"`
	// PickerEndpoints are those of the Service itself, or of the pool's picker.
	PickerEndpoints *endpoints `json:"pickerEndpoints,omitempty"`
	Delete          deletion   `json:"delete"`
	Commands        commands   `json:"commands"`
}

type poolDetail struct {
	object

	Terminating bool      `json:"terminating,omitempty"`
	Picker      *picker   `json:"picker,omitempty"`
	Endpoints   endpoints `json:"endpoints"`
}

// bystander is a route that names the target, or nearly does, and is not its user.
type bystander struct {
	object

	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type commands struct {
	// Unblock has one command for each user.
	Unblock   []string `json:"unblock,omitempty"`
	Unprotect string   `json:"unprotect,omitempty"`
	Restore   string   `json:"restore,omitempty"`
	// Release is the way out while the operator is down.
	Release string `json:"release,omitempty"`
}

// Why explains who uses a pool or a Service, and what a delete of it would do.
func Why(ctx context.Context, cluster *Cluster, terminal Terminal, ref refs.Ref) error {
	p := newPicture(cluster)
	// A route that does not count can be in any namespace.
	everyRoute := sourcesIn(metav1.NamespaceAll, routeKinds...)
	if err := p.load(ctx, everyRoute...); err != nil {
		return err
	}
	if err := cmp.Or(p.loadUsers(ctx, ref.Namespace), p.require(source{ref.Kind, ref.Namespace})); err != nil {
		return err
	}
	target, found := usage.Target(p, ref)
	if !found {
		return p.notFound(ref)
	}

	u := usage.Of(p, target)
	r := whyReport{summary: p.summarize(u), NotCounted: p.bystanders(u), NotSearched: p.gaps(everyRoute...), Delete: p.predict(u)}
	r.Commands = commandsFor(u, r.summary)
	if err := p.addServing(ctx, &r, u); err != nil {
		return err
	}
	if err := terminal.print(r); err != nil {
		return err
	}
	if len(r.Unreadable) > 0 {
		return ErrIncomplete
	}
	return nil
}

func (p *picture) notFound(ref refs.Ref) error {
	var naming []string
	for _, route := range p.RoutesTo(ref) {
		naming = append(naming, route.String())
	}
	for _, pool := range p.PoolsOf(ref) {
		naming = append(naming, pool.String())
	}
	if len(naming) > 0 {
		return fmt.Errorf("%s does not exist, and is still named by %s", ref, firstFew(naming))
	}
	return fmt.Errorf("%s does not exist", ref)
}

func (p *picture) bystanders(u policy.Usage) []bystander {
	var found []bystander
	paths := pathsTo(u)
	for _, ref := range slices.SortedFunc(maps.Keys(p.routes), refs.Compare) {
		route := p.routes[ref]
		for _, miss := range route.NearMisses {
			if slices.Contains(paths, miss.Pool) {
				finding := policy.CheckNearMiss(miss)
				found = append(found, bystander{object(ref), finding.Reason, finding.Problem + " " + finding.Fix})
			}
		}
		_, counts := slices.BinarySearchFunc(u.Routes, ref, func(user policy.User, ref refs.Ref) int { return refs.Compare(user.Ref, ref) })
		named := slices.IndexFunc(route.Backends, func(b refs.Backend) bool { return slices.Contains(paths, b.Ref) })
		if !counts && named >= 0 && u.Managed() {
			found = append(found, p.excluded(route, route.Backends[named].Ref))
		}
	}
	return found
}

// excluded says why a route that names an object is not its user.
func (p *picture) excluded(route *refs.Route, named refs.Ref) bystander {
	target, _ := usage.Target(p, named)
	_, exclusion := usage.Counts(route, target.Object, p.Grants(named.Namespace))
	b := bystander{object: object(route.Ref), Reason: string(exclusion)}
	switch {
	case exclusion == usage.NotGranted && len(p.gaps(source{refs.KindGrant, named.Namespace})) > 0:
		b.Reason, b.Message = v1alpha1.ReasonUnreadable, "It counts if a ReferenceGrant permits it, and those cannot be read."
	case exclusion == usage.NotGranted:
		b.Message = fmt.Sprintf("No ReferenceGrant in namespace %s permits its reference to %s.", named.Namespace, named)
	case exclusion == usage.RouteTerminating:
		b.Message = "It is being deleted."
	case exclusion == usage.OwnedByTarget:
		b.Message = fmt.Sprintf("Its only owner is %s, so it goes with that.", named)
	default:
		b.Reason, b.Message = "CRDTerminating", "Nothing is in use while the InferencePool CRD is being deleted."
	}
	return b
}

func commandsFor(u policy.Usage, s summary) commands {
	c := commands{Unblock: policy.UnblockCommands(u)}
	if s.InUse != metav1.ConditionFalse && u.Managed() && s.Mode != v1alpha1.ModeNone {
		c.Unprotect = policy.UnprotectCommand(u.Target.Ref)
	}
	if u.Target.HasFinalizer() {
		c.Release = releaseCommand(u.Target)
		if u.Target.Terminating() && !u.Namespace.Terminating {
			c.Restore = restoreCommand(u.Target.Ref)
		}
	}
	return c
}
