package plugin

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Serving says whether requests succeed, and if not, why.
type Serving struct {
	// Status is Unknown if no problem was found, and something that could not be read may hide one.
	Status metav1.ConditionStatus `json:"serving,omitempty"`
	// Problems have the cause first.
	Problems []graph.Problem `json:"problems,omitempty"`
	// FromRecord is set if some of this is from a PoolUsage, because the caller may not read enough.
	FromRecord bool `json:"servingFromPoolUsage,omitempty"`
}

// Add takes in the verdict on something that this one needs. False outranks Unknown, which outranks True.
func (s *Serving) Add(other Serving) {
	if s.Status != metav1.ConditionFalse && other.Status == metav1.ConditionFalse {
		// The first failure is the cause, so its problems go before the suspicions that are here already.
		s.Status, s.Problems, other.Problems = other.Status, slices.Clone(other.Problems), s.Problems
	} else if s.Status == "" || s.Status == metav1.ConditionTrue {
		s.Status = cmp.Or(other.Status, s.Status)
	}
	for _, problem := range other.Problems {
		if !slices.Contains(s.Problems, problem) {
			s.Problems = append(s.Problems, problem)
		}
	}
	s.FromRecord = s.FromRecord || other.FromRecord
}

// Survey returns a survey of the view, which is kept for this run of the question.
func (v *View) Survey() graph.Survey {
	if v.survey == nil {
		v.survey = new(graph.NewSurvey(v))
	}
	return *v.survey
}

// PoolServing judges a pool and its routes by the rule of the PoolUsage's Serving condition.
func (v *View) PoolServing(pool *kinds.Pool, routes []graph.User) Serving {
	blind := IsStandIn(pool.Object) || !v.SeesServers(pool.Namespace)
	if blind {
		if status := v.currentRecord(pool.Object); recorded(status, v1alpha1.ConditionServing).Status != metav1.ConditionUnknown {
			return recordedServing(status)
		} else if IsStandIn(pool.Object) {
			return Serving{Status: metav1.ConditionUnknown}
		}
	}
	own := v.Survey().Problems(pool)
	// Only its EndpointSlices show whether a held Service has lost its endpoints.
	if picker := graph.Picker(v, pool); picker != nil && picker.Terminating() && v.Need(graph.Source{Kind: kinds.EndpointSliceKind, Namespace: pool.Namespace}) == nil {
		own = graph.Problems(graph.Over(v).Observe(pool, nil), pool)
	}
	if blind {
		own = slices.DeleteFunc(own, restsOnServers)
	}
	switch problems, serves := graph.WithRouteProblems(v, own, routes); {
	case !serves:
		return Serving{Status: metav1.ConditionFalse, Problems: problems}
	case blind:
		return Serving{Status: metav1.ConditionUnknown, Problems: problems}
	default:
		return Serving{Status: metav1.ConditionTrue, Problems: problems}
	}
}

// RouteServing judges the paths of a route. It gives no verdict on one that has nothing to do with a pool.
func (v *View) RouteServing(route *kinds.Route) (serving Serving) {
	problems := append(graph.Misspellings(v, route), v.Survey().Problems(route)...)
	var unseen []Serving
	for _, path := range slices.DeleteFunc(graph.PathsOf(route), func(path graph.Path) bool { return !path.Needed() }) {
		serving.Status = metav1.ConditionTrue
		node, err := v.Get(path.Pool)
		if path.Pool.Namespace != route.Namespace && node != nil && !IsStandIn(*node.Meta()) {
			err = v.Need(graph.Source{Kind: kinds.GrantKind, Namespace: path.Pool.Namespace})
		}
		if pool, exists := node.(*kinds.Pool); err != nil {
			unseen = append(unseen, Serving{Status: metav1.ConditionUnknown})
		} else if exists && (IsStandIn(pool.Object) || !v.SeesServers(pool.Namespace)) {
			problems, unseen = slices.DeleteFunc(problems, restsOnServers), append(unseen, v.PoolServing(pool, nil))
		}
	}
	for _, problem := range problems {
		serving.Add(Serving{Status: statusOf(problem), Problems: []graph.Problem{problem}})
	}
	for _, verdict := range unseen {
		serving.Add(verdict)
	}
	return serving
}

func statusOf(problem graph.Problem) metav1.ConditionStatus {
	if problem.Suspicion {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// restsOnServers reports whether a Pod or a workload that the caller cannot see would disprove a problem.
func restsOnServers(problem graph.Problem) bool {
	return problem.Reason == v1alpha1.ReasonSelectorMatchesNothing
}

// SeesServers reports whether the caller can read all that it takes to find a namespace's pickers and model servers.
func (v *View) SeesServers(namespace string) bool {
	unreadable := kinds.Where(func(kind *kinds.Kind) bool {
		return (kind == kinds.ServiceKind || runsPods(kind)) && v.Need(graph.Source{Kind: kind, Namespace: namespace}) != nil
	})
	return len(unreadable) == 0
}

// runsPods leaves out an extension's workloads, which few may read, and for which their Pods speak.
func runsPods(kind *kinds.Kind) bool {
	return kind == kinds.PodKind || (kind.Guard.Scalable && kind.BuiltIn)
}

func recordedServing(status v1alpha1.PoolUsageStatus) Serving {
	serving := Serving{Status: recorded(status, v1alpha1.ConditionServing).Status, FromRecord: true}
	for _, p := range status.Problems {
		serving.Problems = append(serving.Problems, graph.Problem{
			Reason: p.Reason, Object: kindNamed(p.Object.Kind).Ref(p.Object.Namespace, p.Object.Name), Message: p.Message, Fix: p.Fix, Suspicion: p.Suspicion,
		})
	}
	return serving
}

// Headline returns a problem's reason and its message.
func Headline(problem graph.Problem) string {
	if problem.Suspicion {
		return problem.Reason + " (suspicion): " + problem.Message
	}
	return problem.Reason + ": " + problem.Message
}
