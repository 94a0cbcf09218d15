package plugin

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// gap is something that could not be read.
type gap struct {
	Kind refs.Kind `json:"kind"`
	// Namespace is empty for all of them.
	Namespace string `json:"namespace,omitempty"`
	Reason    string `json:"reason"`
}

func gapOf(s source, err error) gap {
	g := gap{Kind: s.kind, Namespace: s.namespace, Reason: err.Error()}
	if apierrors.IsForbidden(err) {
		g.Reason = "forbidden"
	}
	return g
}

func (g gap) String() string {
	if g.Namespace == metav1.NamespaceAll {
		return fmt.Sprintf("cannot list %ss in all namespaces: %s", g.Kind, g.Reason)
	}
	return fmt.Sprintf("cannot list %ss in namespace %s: %s", g.Kind, g.Namespace, g.Reason)
}

func distinctGaps(gaps []gap) []gap {
	slices.SortFunc(gaps, func(a, b gap) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind)) })
	return slices.Compact(gaps)
}

// gaps returns those of the sources that were tried and are unreadable.
func (p *picture) gaps(sources ...source) []gap {
	var gaps []gap
	for _, s := range sources {
		if err := p.tried[s]; err != nil && !p.hasAll(s.kind) {
			gaps = append(gaps, gapOf(s, err))
		}
	}
	return distinctGaps(gaps)
}

// require returns the error of the first source that is unreadable.
func (p *picture) require(sources ...source) error {
	for _, s := range sources {
		if len(p.gaps(s)) > 0 {
			return p.tried[s]
		}
	}
	return nil
}

// hiding returns the gaps that could hide a user. A namespace that no grant
// names is not one of them, because a route there would not count.
func (p *picture) hiding(u policy.Usage) []gap {
	namespace, paths := u.Target.Namespace, pathsTo(u)
	sources := sourcesIn(namespace, refs.KindPool)
	if !u.Managed() {
		return p.gaps(sources...)
	}
	sources = slices.Concat(sources, sourcesIn(namespace, routeKinds...), p.grantees(paths...))
	foreign := func(route *refs.Route) bool { return route.Namespace != namespace }
	if !p.hasAll(refs.KindHTTPRoute) || !p.hasAll(refs.KindGRPCRoute) || slices.ContainsFunc(p.RoutesTo(paths...), foreign) {
		sources = append(sources, source{refs.KindGrant, namespace})
	}
	return p.gaps(sources...)
}

// pathsTo returns what a route can name to use the target: itself, or a pool whose picker it is.
func pathsTo(u policy.Usage) []refs.Ref {
	paths := []refs.Ref{u.Target.Ref}
	for _, pool := range u.Pools {
		paths = append(paths, pool.Ref)
	}
	return paths
}
