package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Step is one command of some advice. No step cuts traffic that the reader did not ask to cut.
type Step struct {
	// Note is what to know before running the command, if anything.
	Note    string
	Command string
}

// Lines returns the step as text to paste into a shell.
func (s Step) Lines() []string {
	if s.Note == "" {
		return []string{s.Command}
	}
	return []string{"# " + text.OneLine(s.Note), s.Command}
}

// UnprotectCommand is the command that sets an object's mode to none.
func UnprotectCommand(target kinds.Ref) string {
	return fmt.Sprintf("kubectl annotate --overwrite %s %s=none", target.Arguments(), v1alpha1.ProtectionAnnotation)
}

// Unblock returns the steps that make each of the target's users let go of it.
func Unblock(u graph.Usage) []Step {
	var steps []Step
	for _, pool := range u.Pinned {
		steps = append(steps, removeAnnotation(pool.Ref, v1alpha1.PinnedAnnotation))
	}
	for _, pool := range u.Exported {
		steps = append(steps, removeAnnotation(pool.Ref, pool.Exports.Annotations()...))
	}
	users := sets.New[kinds.Ref]()
	for _, user := range u.Routes {
		users.Insert(user.Ref)
	}
	for _, user := range u.Routes {
		// A generated route follows its generator, so the step for that one does for both.
		if generator, generated := user.Generator(); generated && users.Has(generator) && !user.Leftover {
			continue
		}
		step := Detach(user.Route, u.Entrances())
		if user.Leftover {
			step.Note = "What generated it has been deleted, so it should go by itself."
		}
		steps = append(steps, step)
	}
	return steps
}

func removeAnnotation(object kinds.Ref, keys ...string) Step {
	return Step{Command: fmt.Sprintf("kubectl annotate %s %s-", object.Arguments(), strings.Join(keys, "- "))}
}

// Detach takes a route's references to the targets away, and leaves its other backends as they are.
func Detach(route *kinds.Route, targets []kinds.Ref) Step {
	var step Step
	backends := slices.DeleteFunc(slices.Clone(route.Backends), func(b kinds.Backend) bool { return !slices.Contains(targets, b.Ref) })
	if len(backends) == len(route.Backends) && !route.OtherBackends {
		step.Command = "kubectl delete " + route.Arguments()
	} else if patch, ok := removalPatch(route, backends); ok {
		step.Command = fmt.Sprintf("kubectl patch %s --type=json -p %s", route.Arguments(), text.ShellWord(patch))
	} else {
		step = Step{Note: "It needs another backend in this one's place.", Command: "kubectl edit " + route.Arguments()}
	}
	if route.Pin != nil && strings.HasPrefix(step.Command, "kubectl delete") {
		step.Note = "It is pinned, so first run: " + removeAnnotation(route.Ref, v1alpha1.PinnedAnnotation).Command
	}
	return step.atSourceOf(route.Object)
}

// DeleteStep deletes an object.
func DeleteStep(object kinds.Object) Step {
	return Step{Command: "kubectl delete " + object.Arguments()}.atSourceOf(object)
}

// atSourceOf adds where to make the change, if the object has a manager.
func (s Step) atSourceOf(object kinds.Object) Step {
	if manager := object.Manager(); manager != "" {
		s.Note = strings.TrimSpace(fmt.Sprintf("Make this change in %s, or it will be undone. %s", manager, s.Note))
	}
	return s
}

// removalPatch returns a JSON patch that fails, rather than remove something else, if the route has changed.
func removalPatch(route *kinds.Route, backends []kinds.Backend) (string, bool) {
	patch := []jsonpatch.Operation{jsonpatch.NewOperation("test", "/metadata/generation", route.Generation)}
	var items []string
	removed := map[string]int{}
	for _, backend := range backends {
		for _, place := range backend.Places {
			list := path.Dir(place.Pointer[:place.Item])
			if removed[list]++; place.Item == 0 || (removed[list] == place.Among && !route.Kind.Referrer.ListsMayBeEmpty) {
				return "", false
			}
			patch = append(patch, jsonpatch.NewOperation("test", place.Pointer+"/name", backend.Name))
			items = append(items, place.Pointer[:place.Item])
		}
	}
	// Inner items go first, and later ones before earlier ones, so that no removal moves an item that is still to go.
	slices.SortFunc(items, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(b, "/"), strings.Count(a, "/")), cmp.Compare(len(b), len(a)), cmp.Compare(b, a))
	})
	for _, item := range slices.Compact(items) {
		patch = append(patch, jsonpatch.NewOperation("remove", item, nil))
	}
	encoded, err := json.Marshal(patch)
	utilruntime.Must(err) // The values are strings and a number.
	return string(encoded), true
}
