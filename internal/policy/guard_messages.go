package policy

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// replacements say how to do without an object on a link, other than by retiring the model.
var replacements = map[graph.LinkName]string{
	graph.ModelServerLink: "To replace it, first start the new model servers and wait until one is ready.",
	graph.PickerLink:      "To replace it, first start the new picker and wait until it is ready.",
	graph.AccountLink:     "To replace it, first have the picker run as the new one.",
	graph.ConfigMapLink:   "To replace it, first have the picker use the new one.",
	graph.AccessLink:      "To replace it, first give the picker the same rights another way.",
	graph.GrantLink:       "To replace it, first create the new grant.",
	graph.GatewayLink:     "To replace it, first attach its routes to another Gateway.",
}

var nouns = map[Action]string{Delete: "delete", ScaleToZero: "scale-down", Edit: "edit"}

// victim is a route that would be cut, or a pool that is pinned or exported.
type victim struct {
	cut

	// pools are those on its paths that would be cut.
	pools []kinds.Ref
}

func (v victim) String() string {
	switch {
	case v.Route == nil:
		return v.Pool.String() + " (pinned or exported)"
	case v.Route.Pin != nil:
		return fmt.Sprintf("%s (pinned: %s)", v.Route.Ref, text.Quote(*v.Route.Pin))
	case !v.Needed():
		return v.Route.String() + " (only as a mirror or with weight 0)"
	default:
		return v.Route.String()
	}
}

func victimsOf(cuts []cut) []victim {
	var victims []victim
	at := map[kinds.Ref]int{}
	for _, c := range cuts {
		if _, seen := at[c.Subject()]; !seen {
			at[c.Subject()], victims = len(victims), append(victims, victim{cut: c})
		}
		v := &victims[at[c.Subject()]]
		v.pools = append(v.pools, c.Pool)
	}
	return victims
}

// loss names the link that a cut breaks.
func loss(c cut) string {
	switch c.Link {
	case "":
		return fmt.Sprintf("%s goes away.", c.Subject())
	case graph.GatewayLink, graph.AcceptanceLink, graph.GrantLink, graph.PoolLink:
		return fmt.Sprintf("%s is then left without %s.", c.Subject(), c.Link)
	default:
		return fmt.Sprintf("%s is then left without %s.", c.Pool, c.Link)
	}
}

func cutSummary(change Change, cuts []cut, verb string) string {
	return text.OneLine(fmt.Sprintf("This %s of %s %s %s.", nouns[change.Action], change.Object.Ref, verb, strings.Join(text.FirstFew(victimsOf(cuts)), ", ")))
}

func pathRefusal(change Change, cuts []cut) string {
	victims := victimsOf(cuts)
	lines := []string{fmt.Sprintf("%s is on a serving path, and was not %s.", change.Object.Ref, change.Action), text.OneLine(loss(cuts[0])), "That would cut:"}
	lines = append(lines, text.Indent(text.FirstFew(victims))...)
	if replacement := replacements[cuts[0].Link]; replacement != "" && change.Object.Kind != kinds.NamespaceKind && change.Object.Kind != kinds.CRDKind {
		lines = append(lines, replacement)
	}
	lines = append(lines, "To retire the model, first remove or retarget what uses it:")
	for _, v := range victims[:min(len(victims), text.Few)] {
		lines = append(lines, text.Indent(retire(v).Lines())...)
	}
	if len(victims) > text.Few {
		lines = append(lines, "  # This lists more:", "  kubectl poolwarden why "+victims[text.Few].Pool.Arguments())
	}
	return strings.Join(append(lines, "Or turn its protection off, and cut their traffic:", "  "+UnprotectCommand(change.Object.Ref)), "\n")
}

func retire(v victim) Step {
	step := Step{Command: "kubectl poolwarden why " + v.Pool.Arguments()}
	switch {
	case v.Route == nil:
	case v.Route.Pin != nil && v.Link == "":
		step = removeAnnotation(v.Route.Ref, v1alpha1.PinnedAnnotation)
	default:
		if detach := Detach(v.Route, v.pools); len(detach.Command) <= text.LineLimit {
			step = detach
		}
	}
	return step
}

func pathWarnings(change Change, cuts []cut, because string) []string {
	first, verb := cuts[0], "may cut"
	if slices.ContainsFunc(cuts, func(c cut) bool { return !c.Suspicion }) {
		verb = "cuts"
	}
	var warnings []string
	switch {
	case change.Action == Edit:
		warnings = []string{cutSummary(change, cuts, verb), first.Reason + ": " + first.Message, change.Undo()}
		if first.Ready > 0 {
			warnings[0] += fmt.Sprintf(" It leaves none of %s.", text.Count(int(first.Ready), "ready Pod"))
		}
	case first.Link != "" && !first.Held:
		warnings = []string{cutSummary(change, cuts, "takes the last server, which was not ready, from"), loss(first)}
	case change.orphansPods():
		warnings = []string{cutSummary(change, cuts, "may cut"), "An orphan delete leaves its Pods running, but nothing will replace them."}
	default:
		warnings = []string{cutSummary(change, cuts, verb), loss(first), because}
	}
	warnings = append(slices.DeleteFunc(warnings, func(line string) bool { return line == "" }), "See: kubectl poolwarden why "+first.Pool.Arguments())
	for i, line := range warnings {
		warnings[i] = text.OneLine(line)
	}
	return warnings
}

// GuardUnconfirmed admits a change that could not be judged, because these guards fail open.
func GuardUnconfirmed(cause error) Verdict {
	return Verdict{Outcome: Allow, Warnings: []string{text.OneLine("poolwarden could not tell whether this change cuts a route: " + cause.Error())}}
}

// Undo words the old values of an edit, which a JSON patch from the new object to the old one holds.
func Undo(object kinds.Ref, patch []jsonpatch.Operation) string {
	patch = slices.DeleteFunc(patch, func(op jsonpatch.Operation) bool {
		return strings.HasPrefix(op.Path, "/metadata/") || strings.HasPrefix(op.Path, "/status")
	})
	encoded, err := json.Marshal(patch)
	command := fmt.Sprintf("To get the old values back: kubectl patch %s --type=json -p %s", object.Arguments(), text.ShellWord(string(encoded)))
	if err == nil && command == text.OneLine(command) {
		return command
	}
	// A command that was cut short or cleaned would not do what it says.
	return "The old values, as a JSON patch: " + string(encoded)
}
