package plugin

import (
	"cmp"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Gap is something that could not be read.
type Gap struct {
	Kind *kinds.Kind `json:"kind"`
	// Namespace is empty for all of them.
	Namespace string `json:"namespace,omitempty"`
	Reason    string `json:"reason"`
}

// GapOf words why a kind could not be read in a namespace.
func GapOf(kind *kinds.Kind, namespace string, err error) Gap {
	if apierrors.IsForbidden(err) {
		return Gap{kind, namespace, "forbidden"}
	}
	return Gap{kind, namespace, err.Error()}
}

func (g Gap) String() string {
	if g.Kind.ClusterScoped {
		return fmt.Sprintf("cannot read %ss: %s", g.Kind, g.Reason)
	} else if g.Namespace == metav1.NamespaceAll {
		return fmt.Sprintf("cannot list %ss in all namespaces: %s", g.Kind, g.Reason)
	}
	return fmt.Sprintf("cannot list %ss in namespace %s: %s", g.Kind, g.Namespace, g.Reason)
}

// Decisive reports whether no path can be judged without the kind. Others, such as RBAC, only hide their own link.
func (g Gap) Decisive() bool {
	return g.Kind.Finalized || g.Kind == kinds.GrantKind || runsPods(g.Kind) || (g.Kind.Referrer != nil && !g.Kind.Optional)
}

// Gaps are sorted, each once.
type Gaps []Gap

// GapsOf words the gaps of a graph.
func GapsOf(found ...graph.Gap) Gaps {
	var gaps Gaps
	for _, gap := range found {
		gaps.AddError(gap.Kind, gap.Namespace, gap.Err)
	}
	return gaps
}

// AddError records why a kind could not be read in a namespace, unless err is nil.
func (g *Gaps) AddError(kind *kinds.Kind, namespace string, err error) {
	if err != nil {
		g.Add(GapOf(kind, namespace, err))
	}
}

// Add records the gaps that are new.
func (g *Gaps) Add(gaps ...Gap) {
	for _, gap := range gaps {
		at, known := slices.BinarySearchFunc(*g, gap, func(a, b Gap) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), kinds.Compare(a.Kind.Ref("", ""), b.Kind.Ref("", "")))
		})
		if !known {
			*g = slices.Insert(*g, at, gap)
		}
	}
}

// Err returns ErrIncomplete if there are any gaps.
func (g Gaps) Err() error {
	if len(g) > 0 {
		return ErrIncomplete
	}
	return nil
}
