package policy

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// FinalizerKept tells a client that its update did not remove the finalizer.
func FinalizerKept(target kinds.Ref, because string) []string {
	return []string{
		fmt.Sprintf("The finalizer %s was put back on %s: %s.", v1alpha1.Finalizer, target, text.OneLine(because)),
		"To remove it anyway: " + UnprotectCommand(target),
	}
}

// Unconfirmed answers a delete whose users could not be read. It fails closed
// only if the object has the finalizer, and its users could have mattered.
func (p Policy) Unconfirmed(request DeleteRequest, target kinds.Object, namespace kinds.Object, cause error) Verdict {
	worstCase := graph.Usage{Target: target, Namespace: namespace, Pinned: []kinds.Object{target}}
	problem := fmt.Sprintf("poolwarden could not tell whether %s is in use: %s", target, text.OneLine(cause.Error()))
	if outcome, _ := p.deleteOutcome(request, worstCase); outcome != Refuse || !target.HasFinalizer() {
		return Verdict{Outcome: Allow, Warnings: []string{problem}}
	}
	return Verdict{Outcome: Refuse, Message: problem + "\nTry again, or turn its protection off:\n  " + UnprotectCommand(target.Ref)}
}

func refusal(u graph.Usage, note string) string {
	lines := []string{fmt.Sprintf("%s is in use, and was not deleted.", u.Target)}
	if note != "" {
		lines = append(lines, note)
	}
	lines = append(lines, claims(u)...)
	if len(u.Routes) > 0 {
		lines = append(lines, "Used by "+text.Count(len(u.Routes), "route")+":")
		lines = append(lines, text.Indent(text.FirstFew(u.Routes))...)
	}
	lines = append(lines, "To delete it, first remove or retarget what uses it:")
	lines = append(lines, text.Indent(firstSteps(u))...)
	lines = append(lines, "Or turn its protection off, and cut their traffic:", "  "+UnprotectCommand(u.Target.Ref))
	return strings.Join(lines, "\n")
}

// firstSteps returns as much of the advice as fits in a message, and where to find the rest.
func firstSteps(u graph.Usage) []string {
	shown := u
	shown.Routes = u.Routes[:min(len(u.Routes), text.Few)]
	steps := slices.DeleteFunc(Unblock(shown), func(step Step) bool { return len(step.Command) > text.LineLimit })
	steps = steps[:min(len(steps), text.Few)]
	var lines []string
	for _, step := range steps {
		lines = append(lines, step.Lines()...)
	}
	if len(steps) < len(u.Pinned)+len(u.Exported)+len(u.Routes) {
		lines = append(lines, "# This lists the rest:", "kubectl poolwarden why "+u.Target.Arguments())
	}
	return lines
}

func refusalInBrief(u graph.Usage) []string {
	users := usedBy(u)
	return []string{fmt.Sprintf("%s is in use, and was not deleted. See: kubectl poolwarden why %s", u.Target, u.Target.Arguments()), users[len(users)-1]}
}

// helmRecovery goes with a refusal because Helm prints warnings but not the refusal, and by then has gone
// on to delete the rest of the release. kubectl prints them first, so they begin with what concerns every reader.
func helmRecovery(target kinds.Object, reason ...string) []string {
	if target.Release == nil {
		return nil
	}
	// Anyone who can annotate the object wrote these, and the reader will paste them into a shell.
	name, namespace := target.Release.Name, target.Release.Namespace
	if len(validation.IsDNS1123Subdomain(name)) > 0 || len(validation.IsDNS1123Label(namespace)) > 0 {
		name, namespace = "RELEASE", "NAMESPACE"
	}
	return append(reason,
		fmt.Sprintf("If Helm sent this and removed the rest of its release, find the last revision: helm history %s -n %s", name, namespace),
		fmt.Sprintf("Then bring it back with: helm rollback %s REVISION -n %s", name, namespace),
	)
}

func holdWarnings(request DeleteRequest, u graph.Usage, because string) []string {
	target := u.Target
	warnings := append([]string{fmt.Sprintf("%s is held until its last user goes: %s.", target, because)}, usedBy(u)...)
	switch {
	case request.dropsEndpoints(target):
		warnings = append(warnings, "A foreground or orphan delete costs a Service its EndpointSlices: traffic to the picker stops now.")
	case target.Kind == kinds.ServiceKind:
		warnings = append(warnings, "It keeps its traffic, but gets no new EndpointSlice, and vanishes when its routes do, even briefly.")
	default:
		warnings = append(warnings, "Most endpoint pickers stop serving a Terminating pool: its traffic may stop now.")
		if request.Foreground {
			warnings = append(warnings, "A foreground delete also removes all that the pool owns, such as a gateway's Services for it.")
		}
	}
	if !u.Namespace.Terminating() {
		warnings = append(warnings, "To undo the delete: kubectl poolwarden restore "+target.Arguments())
	}
	return append(warnings, "To see how to finish it: kubectl poolwarden why "+target.Arguments())
}

func unprotectedWarnings(u graph.Usage, because string) []string {
	return append([]string{fmt.Sprintf("%s is in use: %s.", u.Target, because)}, usedBy(u)...)
}

// usedBy names the users in a few short sentences.
func usedBy(u graph.Usage) []string {
	sentences := claims(u)
	if len(u.Routes) > 0 {
		sentences = append(sentences, fmt.Sprintf("Used by %s: %s.", text.Count(len(u.Routes), "route"), strings.Join(text.FirstFew(u.Routes), ", ")))
	}
	return sentences
}

func claims(u graph.Usage) []string {
	var sentences []string
	for _, pool := range u.Pinned[:min(len(u.Pinned), text.Few)] {
		sentences = append(sentences, fmt.Sprintf("%s is pinned: %s.", pool, text.Quote(*pool.Pin)))
	}
	for _, pool := range u.Exported[:min(len(u.Exported), text.Few-len(sentences))] {
		sentences = append(sentences, fmt.Sprintf("%s is exported to other clusters.", pool))
	}
	if more := len(u.Pinned) + len(u.Exported) - len(sentences); more > 0 {
		sentences = append(sentences, fmt.Sprintf("Pins and exports not listed: %d.", more))
	}
	return sentences
}
