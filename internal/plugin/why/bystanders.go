package why

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// bystander is a route that names the target, or nearly does, and is not its user.
type bystander struct {
	kinds.Ref

	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// addBystanders searches every namespace, since a route that does not count can be in any.
func (r *report) addBystanders(g graph.Graph, u graph.Usage) {
	entrances := u.Entrances()
	for _, route := range r.everyRoute(g) {
		for _, problem := range graph.Misspellings(g, route, entrances...) {
			r.NotCounted = append(r.NotCounted, bystander{route.Ref, problem.Reason, problem.Message + " " + problem.Fix})
		}
		_, counts := slices.BinarySearchFunc(u.Routes, route.Ref, func(user graph.User, ref kinds.Ref) int { return kinds.Compare(user.Ref, ref) })
		named := slices.IndexFunc(route.Backends, func(b kinds.Backend) bool { return slices.Contains(entrances, b.Ref) })
		if !counts && named >= 0 && u.Managed() {
			r.NotCounted = append(r.NotCounted, excluded(g, route, route.Backends[named].Ref, u.Target))
		}
	}
}

func (r *report) everyRoute(g graph.Graph) (routes []*kinds.Route) {
	for _, kind := range kinds.Referrers() {
		found, err := graph.List[*kinds.Route](g, kind, metav1.NamespaceAll)
		routes = append(routes, found...)
		r.NotSearched.AddError(kind, metav1.NamespaceAll, err)
	}
	slices.SortFunc(routes, func(a, b *kinds.Route) int { return kinds.Compare(a.Ref, b.Ref) })
	return routes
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
