package why

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

// maxEndpointLines bounds the endpoints in a tree. JSON and YAML have them all.
const maxEndpointLines = 5

func (r report) WriteText(p *output.Page) {
	root := &output.Tree{Text: r.headline()}
	r.addUsers(root)
	if len(r.NotCounted) > 0 {
		branch := root.Addf("Not counted")
		for _, b := range r.NotCounted {
			branch.Addf("%s: %s", b.Ref, b.Message)
		}
	}
	r.addPools(root)
	p.Tree(root)

	p.Section("Users may be missing:", text.Describe(slices.Concat(r.Unreadable, r.Skipped))...)
	p.Section("Routes that do not count may be missing:", text.Describe(r.NotSearched)...)
	if r.Mode != "" {
		p.Section("Protection:", fmt.Sprintf("%s (%s)", r.Mode, r.ModeSource.Explanation()), r.ModeWarning)
	}
	if r.Blocked != nil {
		p.Section(fmt.Sprintf("Blocked for %s:", output.Age(r.Blocked.Since.Time)), r.Blocked.Message)
	}
	p.Section("If you delete it now:", r.Delete.Message)
	p.Section("To undo the delete:", r.Commands.Restore)
	var steps []string
	for _, command := range r.Commands.Unblock {
		steps = append(steps, policy.Step{Note: r.Commands.Notes[command], Command: command}.Lines()...)
	}
	p.Section("To free it, remove or retarget each user:", steps...)
	unprotect := "To turn its protection off, so that a delete cuts its traffic:"
	if r.Blocked != nil && r.Blocked.Reason == v1alpha1.ReasonHeld {
		unprotect = "To let it go now, which cuts its traffic:"
	}
	p.Section(unprotect, r.Commands.Unprotect)
	p.Section("If the operator is down, no delete finishes until you remove the finalizer:", r.Commands.Release)
}

func (r report) headline() string {
	switch {
	case r.InUse == metav1.ConditionTrue:
		return r.String() + " is in use"
	case r.InUse == metav1.ConditionUnknown:
		return r.String() + " may be in use"
	case r.Mode == "":
		return r.String() + " is no pool's picker, so poolwarden does not protect it"
	default:
		return r.String() + " is not in use"
	}
}

func (r report) addUsers(root *output.Tree) {
	if r.InUse != metav1.ConditionTrue {
		return
	}
	gateways := map[kinds.Ref][]attachment{}
	for _, a := range r.Gateways {
		gateways[a.Route] = append(gateways[a.Route], a)
	}
	branch := root.Addf("Used by")
	for _, c := range r.Claims {
		branch.Addf("%s", c)
	}
	for _, route := range r.Routes {
		node := branch.Addf("%s", route.Ref)
		if route.Via != "" {
			node.Text += ", through pool " + route.Via
		}
		if route.ZeroWeight {
			node.Text += ", only with weight 0"
		}
		for _, a := range gateways[route.Ref] {
			if line := node.Addf("%s: %s", a.Ref, a.State); a.Message != "" {
				line.Text += fmt.Sprintf(" (%.200s)", a.Message)
			}
		}
		if route.Grant != "" {
			node.Addf("%s %s/%s permits it", kinds.GrantKind, r.Namespace, route.Grant)
		}
	}
}

func (r report) addPools(root *output.Tree) {
	for _, pool := range r.Pools {
		node, problems := root, root
		if r.Kind == kinds.ServiceKind {
			node = root.Addf("Picker of %s", pool.Ref)
			problems = node
			if pool.Terminating {
				node.Text += ", which is being deleted"
			}
		} else if pool.Picker != nil {
			problems = root.Addf("Picker %s %s/%s", pool.Picker.Kind, pool.Namespace, pool.Picker.Name)
			r.PickerEndpoints.addTo(problems, "Endpoints")
		}
		// That the Service itself is being deleted has a section of its own.
		if pool.Picker != nil && pool.Picker.Message != "" && (r.Kind == kinds.PoolKind || pool.Picker.Problem != v1alpha1.ReasonPickerTerminating) {
			problems.Addf("%s", pool.Picker.Message)
		}
		pool.Endpoints.addTo(node, "Model servers")
	}
	if r.Kind == kinds.ServiceKind {
		r.PickerEndpoints.addTo(root, "Endpoints")
	}
}

func (e *endpoints) addTo(parent *output.Tree, title string) {
	if e == nil {
		return
	}
	if e.Unreadable != "" {
		parent.Addf("%s: %s", title, e.Unreadable)
		return
	}
	var ready, notReady []string
	for _, item := range e.Items {
		if line := item.Name + " " + item.Address; item.Ready {
			ready = append(ready, line)
		} else {
			notReady = append(notReady, line+", not ready")
		}
	}
	node := parent.Addf("%s: %d of %d ready", title, len(ready), len(e.Items))
	for i, line := range slices.Concat(notReady, ready) {
		if i == maxEndpointLines {
			node.Addf("and %d more", len(e.Items)-i)
			break
		}
		node.Addf("%s", line)
	}
}
