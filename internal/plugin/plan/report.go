package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
)

// Reasons that only a change can have.
const (
	reasonRoutesLost = "RoutesLost"
	reasonStillInUse = "StillInUse"
)

type report struct {
	// Applied and Pruned count the objects of the kinds that matter.
	Applied int `json:"applied"`
	Pruned  int `json:"pruned"`

	Introduced []*finding `json:"introduced"`
	Mended     []*finding `json:"mended,omitempty"`
	Standing   []*finding `json:"alreadyThere,omitempty"`
	// NotChecked are links that resolve on neither side of an offline plan.
	NotChecked []*finding `json:"notChecked,omitempty"`
	// Retired are the routes to pools that the change removes.
	Retired []kinds.Ref `json:"retired,omitempty"`
	Refused []refusal   `json:"refused,omitempty"`
	// Unreadable is what could hide a problem.
	Unreadable plugin.Gaps `json:"unreadable,omitempty"`
	// Notes do not change the exit code.
	Notes []string `json:"notes,omitempty"`

	offline  bool
	findings map[findingKey]*finding
}

// finding is one problem, with all that it bears on.
type finding struct {
	graph.Problem

	// Affects are the routes, or for a pool with no route the pool.
	Affects []kinds.Ref `json:"affects"`
}

type findingKey struct {
	list    *[]*finding
	problem graph.Problem
}

// add files a problem in a list. The same missing object is one problem, whichever route names it.
func (r *report) add(list *[]*finding, problem graph.Problem, subject kinds.Ref) {
	key := findingKey{list, problem}
	if problem.Absent {
		key.problem.Message, key.problem.Fix = "", ""
	}
	if r.findings == nil {
		r.findings = map[findingKey]*finding{}
	}
	if r.findings[key] == nil {
		r.findings[key] = &finding{Problem: problem}
		*list = append(*list, r.findings[key])
	}
	if f := r.findings[key]; len(f.Affects) == 0 || f.Affects[len(f.Affects)-1] != subject {
		f.Affects = append(f.Affects, subject)
	}
}

func (r *report) addEffects(effects graph.Effects, after graph.Graph) {
	// A pool's own path says nothing that its routes' do not, and after a rename it has no past to compare with.
	routed := sets.New[kinds.Ref]()
	for _, effect := range slices.Concat(effects.Introduced, effects.Standing, effects.Mended) {
		if effect.Route != nil && effect.Link != graph.GrantLink {
			routed.Insert(effect.Pool)
		}
	}
	file := func(list *[]*finding, effects []graph.Effect) {
		for _, effect := range effects {
			to := list
			if r.offline && effect.Absent && list != &r.Mended {
				if node, _ := after.Get(effect.Object); node == nil {
					effect.Message = effect.Object.String() + " is not in the manifests."
				}
				if !effect.Held {
					to = &r.NotChecked
				}
			}
			if effect.Route != nil || !routed.Has(effect.Pool) {
				r.add(to, effect.Problem, effect.Subject())
			}
		}
	}
	file(&r.Introduced, effects.Introduced)
	file(&r.Standing, effects.Standing)
	file(&r.Mended, effects.Mended)
}

func (r *report) addLoneProblems(before, after []lone, was graph.Graph) {
	old, current := sets.New(before...), sets.New(after...)
	for _, problem := range after {
		list := &r.Introduced
		switch existed, _ := was.Get(problem.subject); {
		case r.offline && problem.Absent && (existed == nil || old.Has(problem)):
			list = &r.NotChecked
		case old.Has(problem):
			list = &r.Standing
		}
		r.add(list, problem.Problem, problem.subject)
	}
	for _, problem := range before {
		if !current.Has(problem) && (!r.offline || !problem.Absent) {
			r.add(&r.Mended, problem.Problem, problem.subject)
		}
	}
}

// addRemovals tells a model that is retired, by the removal of its route, from one that is lost on the way.
func (r *report) addRemovals(c change, before graph.Graph, removed []graph.Path) {
	pruned := sets.New[kinds.Ref]()
	for _, entry := range c.pruned {
		pruned.Insert(entry.Ref)
	}
	for _, path := range removed {
		switch pool := graph.Meta(before, path.Pool); {
		case path.Route != nil && !pruned.Has(path.Route.Ref) && pruned.Has(path.Route.Kind.CRD()):
			r.add(&r.Introduced, graph.Problem{
				Reason: reasonRoutesLost, Object: path.Route.Kind.CRD(), Fix: "Keep the CRD, or remove its routes first.",
				Message: fmt.Sprintf("Every %s goes with its CRD, and that includes routes to pools.", path.Route.Kind),
			}, path.Route.Ref)
		case path.Route != nil:
			r.Retired = append(r.Retired, path.Route.Ref)
		case pool.Pin != nil || pool.Exported():
			r.add(&r.Introduced, graph.Problem{
				Reason: reasonStillInUse, Object: path.Pool, Fix: "Remove that annotation in a change of its own, once its users are gone.",
				Message: fmt.Sprintf("%s would go, and is pinned or exported.", path.Pool),
			}, path.Pool)
		}
	}
	r.Retired = slices.Compact(r.Retired)
}

// addGaps only mentions what hides a single link, unless the change prunes an object of that kind.
func (r *report) addGaps(gaps plugin.Gaps, pruned []plugin.Entry) {
	for _, gap := range gaps {
		switch {
		case gap.Decisive() || slices.ContainsFunc(pruned, func(entry plugin.Entry) bool { return entry.Kind == gap.Kind }):
			r.Unreadable.Add(gap)
		case gap.Kind != kinds.CRDKind && gap.Kind != kinds.PoolUsageKind:
			r.Notes = append(r.Notes, "Not searched: "+gap.String())
		}
	}
}
