// Package why explains who uses a pool or a picker Service, and what a delete of it would do.
package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

type report struct {
	plugin.Summary

	Gateways   []attachment `json:"gateways,omitempty"`
	NotCounted []bystander  `json:"notCounted,omitempty"`
	// NotSearched is where more routes that do not count could be.
	NotSearched plugin.Gaps `json:"notSearched,omitempty"`
	// Pools has the pool itself, or those whose picker the Service is.
	Pools []poolDetail `json:"pools,omitempty"`
	// PickerEndpoints are those of the Service itself, or of the pool's picker.
	PickerEndpoints *endpoints      `json:"pickerEndpoints,omitempty"`
	Delete          plugin.Deletion `json:"delete"`
	Commands        commands        `json:"commands"`

	// picker is the Service whose endpoints are shown, if it exists.
	picker *kinds.Service
}

type poolDetail struct {
	kinds.Ref

	Terminating bool           `json:"terminating,omitempty"`
	Picker      *plugin.Picker `json:"picker,omitempty"`
	Endpoints   endpoints      `json:"endpoints"`

	pool *kinds.Pool
}

// bystander is a route that names the target, or nearly does, and is not its user.
type bystander struct {
	kinds.Ref

	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type commands struct {
	// Unblock has one command for each user.
	Unblock []string `json:"unblock,omitempty"`
	// Notes has what to know before running one of those, by its command.
	Notes     map[string]string `json:"notes,omitempty"`
	Unprotect string            `json:"unprotect,omitempty"`
	Restore   string            `json:"restore,omitempty"`
	// Release is the way out while the operator is down.
	Release string `json:"release,omitempty"`
}

// Run explains who uses a pool or a Service, and what a delete of it would do.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, ref kinds.Ref) error {
	var r report
	var unexplained error
	err := cluster.Inspect(ctx, func(view *plugin.View) { r, unexplained = explain(view, ref) })
	if err := cmp.Or(err, unexplained); err != nil {
		return err
	}
	if err := r.addEndpoints(ctx, cluster); err != nil {
		return err
	}
	return cmp.Or(terminal.Print(r), r.Unreadable.Err())
}

func explain(view *plugin.View, ref kinds.Ref) (r report, _ error) {
	// A route that does not count can be in any namespace.
	var routes []*kinds.Route
	for _, kind := range kinds.Referrers() {
		found, err := graph.List[*kinds.Route](view, kind, metav1.NamespaceAll)
		routes = append(routes, found...)
		r.NotSearched.AddError(kind, metav1.NamespaceAll, err)
	}
	slices.SortFunc(routes, func(a, b *kinds.Route) int { return kinds.Compare(a.Ref, b.Ref) })
	target, err := view.Get(ref)
	if target == nil {
		return r, cmp.Or(err, notFound(view, ref))
	}
	u := graph.Users(view, *target.Meta())
	r.Summary, r.NotCounted, r.Delete = view.Summarize(u), bystanders(view, u, routes), view.Predict(u)
	r.Commands = commandsFor(u, r.Summary)
	r.addPath(view, u)
	return r, nil
}

func notFound(g graph.Graph, ref kinds.Ref) error {
	u := graph.Users(g, kinds.Object{Ref: ref})
	if naming := append(text.Describe(graph.RoutesTo(g, ref)), text.Describe(u.Pools)...); len(naming) > 0 {
		return fmt.Errorf("%s does not exist, and is still named by %s", ref, text.Join(naming))
	}
	return fmt.Errorf("%s does not exist", ref)
}

func bystanders(g graph.Graph, u graph.Usage, routes []*kinds.Route) []bystander {
	var found []bystander
	entrances := u.Entrances()
	for _, route := range routes {
		for _, miss := range route.NearMisses {
			if slices.Contains(entrances, miss.Pool) {
				problem := graph.NearMiss(miss)
				found = append(found, bystander{route.Ref, problem.Reason, problem.Message + " " + problem.Fix})
			}
		}
		_, counts := slices.BinarySearchFunc(u.Routes, route.Ref, func(user graph.User, ref kinds.Ref) int { return kinds.Compare(user.Ref, ref) })
		named := slices.IndexFunc(route.Backends, func(b kinds.Backend) bool { return slices.Contains(entrances, b.Ref) })
		if !counts && named >= 0 && u.Managed() {
			found = append(found, excluded(g, route, route.Backends[named].Ref, u.Target))
		}
	}
	return found
}

// excluded says why a route that leads to the target is not its user.
func excluded(g graph.Graph, route *kinds.Route, via kinds.Ref, target kinds.Object) bystander {
	grants, err := graph.List[*kinds.Grant](g, kinds.GrantKind, via.Namespace)
	_, exclusion := graph.Counts(route, via, target, grants)
	b := bystander{Ref: route.Ref, Reason: string(exclusion)}
	switch {
	case exclusion == graph.NotGranted && err != nil:
		b.Reason, b.Message = v1alpha1.ReasonUnreadable, "It counts if a ReferenceGrant permits it, and those cannot be read."
	case exclusion == graph.NotGranted:
		b.Message = fmt.Sprintf("No ReferenceGrant in namespace %s permits its reference to %s.", via.Namespace, via)
	case exclusion == graph.RouteTerminating:
		b.Message = "It is being deleted."
	case exclusion == graph.OwnedByTarget:
		b.Message = fmt.Sprintf("Its only owner is %s, so it goes with that.", target)
	default:
		b.Reason, b.Message = "CRDTerminating", "Nothing is in use while the InferencePool CRD is being deleted."
	}
	return b
}

func commandsFor(u graph.Usage, s plugin.Summary) commands {
	c := commands{Notes: map[string]string{}}
	for _, step := range policy.Unblock(u) {
		if c.Unblock = append(c.Unblock, step.Command); step.Note != "" {
			c.Notes[step.Command] = step.Note
		}
	}
	if s.InUse != metav1.ConditionFalse && u.Managed() && s.Mode != v1alpha1.ModeNone {
		c.Unprotect = policy.UnprotectCommand(u.Target.Ref)
	}
	if u.Target.HasFinalizer() {
		c.Release = releaseCommand(u.Target)
		if u.Target.Terminating() && !u.Namespace.Terminating() {
			c.Restore = plugin.RestoreCommand(u.Target.Ref)
		}
	}
	return c
}

// releaseCommand removes poolwarden's finalizer, and fails rather than remove another.
func releaseCommand(target kinds.Object) string {
	path := fmt.Sprintf("/metadata/finalizers/%d", slices.Index(target.Finalizers, v1alpha1.Finalizer))
	return fmt.Sprintf(`kubectl patch %s --type=json -p '[{"op":"test","path":%q,"value":%q},{"op":"remove","path":%[2]q}]'`,
		target.Arguments(), path, v1alpha1.Finalizer)
}
