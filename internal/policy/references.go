package policy

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

const (
	// maxFindings is how many problems one answer reports.
	maxFindings = 10
	// warningsLimit is the total past which the API server cuts and drops warnings.
	warningsLimit = 4096
)

// WriteRequest is a create or an update of a route or a pool.
type WriteRequest struct {
	// Old is nil for a create.
	Object, Old kinds.Node
	// Preview is set on the dry run of a server-side apply, with which GitOps tools try each object alone before they send any.
	Preview bool
	// Restored is set on an object that comes from a backup.
	Restored bool
}

// NewReferences returns what is wrong with the references that the request
// adds. An old mistake is left out, so that it never blocks an edit.
func (r WriteRequest) NewReferences(g graph.Graph) []graph.Problem {
	if route, isRoute := r.Object.(*kinds.Route); isRoute {
		old, _ := r.Old.(*kinds.Route)
		return graph.References(g, route.Since(old))
	}
	pool, _ := r.Object.(*kinds.Pool)
	old, _ := r.Old.(*kinds.Pool)
	if pool == nil || pool.Picker == nil || old == nil || old.Picker == nil {
		return graph.References(g, r.Object)
	}
	moved := *old.Picker
	if moved.Port = pool.Picker.Port; moved != *pool.Picker {
		return graph.References(g, pool)
	}
	// A new port is no new reference to the Service, which may be terminating.
	if problem := graph.UnresolvedPicker(g, pool); problem != nil && *old.Picker != moved {
		return []graph.Problem{*problem}
	}
	return nil
}

// mayComeFirst reports whether the request can be right although what it names is
// not there yet. Deployment tools and backups create routes before pools and
// grants, and a preview sees none of the objects that are sent along with it.
func (r WriteRequest) mayComeFirst() bool {
	route, _ := r.Object.(*kinds.Route)
	return r.Preview || r.Restored || (route != nil && route.Manager() != "")
}

// References answers a request whose new references have these problems. It lists as many as a client will be shown.
func (p Policy) References(request WriteRequest, problems []graph.Problem) Verdict {
	refuses := func(problem graph.Problem) bool {
		return problem.Closed || (p.EnforceReferences && !problem.Suspicion && (!problem.Absent || !request.mayComeFirst()))
	}
	// Refusals come first, so that cutting the list never hides one.
	problems = slices.Concat(
		slices.DeleteFunc(slices.Clone(problems), func(problem graph.Problem) bool { return !refuses(problem) }),
		slices.DeleteFunc(slices.Clone(problems), refuses))

	verdict := Verdict{Outcome: Allow}
	var refusals []string
	listed, room := 0, warningsLimit-2*text.LineLimit // The rest is for the closing warnings.
	for _, problem := range problems[:min(len(problems), maxFindings)] {
		lines, to := []string{problem.Message, problem.Fix}, &refusals
		if !refuses(problem) {
			lines, to = asWarning(problem), &verdict.Warnings
		}
		if room -= utf8.RuneCountInString(strings.Join(lines, "")); room < 0 {
			break
		}
		listed, *to = listed+1, append(*to, lines...)
	}
	if unlisted := len(problems) - listed; unlisted > 0 {
		verdict.Warnings = append(verdict.Warnings, text.Count(unlisted, "more reference")+" may be wrong. To check all: kubectl poolwarden check -f FILE")
	}
	if len(refusals) > 0 {
		verdict.Outcome, verdict.Message = Refuse, strings.Join(refusals, "\n")
	}
	return verdict
}

// asWarning keeps a correct install, which creates the route first, from reading as a fault.
func asWarning(problem graph.Problem) []string {
	if problem.Reason != v1alpha1.ReasonPoolNotFound {
		return []string{problem.Message, problem.Fix}
	}
	return []string{
		text.OneLine(problem.Object.String()) + " does not exist yet. The pool may follow, as it does with Helm and kustomize.",
		text.OneLine("If it does not, check the name against: " + problem.Object.Siblings()),
	}
}

// ReferencesUnconfirmed is the warning for references that could not be read, and so are admitted.
func ReferencesUnconfirmed(cause error) string {
	return text.OneLine("poolwarden could not check every reference: " + cause.Error())
}
