package plugin

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// maxEndpointLines bounds the endpoints in a tree. JSON and YAML have them all.
const maxEndpointLines = 5

func (r whyReport) writeText(p *page) {
	root := &tree{text: r.headline()}
	r.addUsers(root)
	if len(r.NotCounted) > 0 {
		branch := root.addf("Not counted")
		for _, b := range r.NotCounted {
			branch.addf("%s: %s", b.object, b.Message)
		}
	}
	r.addPools(root)
	root.write(p, "", "")

	p.section("Users may be missing:", describe(r.Unreadable)...)
	p.section("Routes that do not count may be missing:", describe(r.NotSearched)...)
	if r.Mode != "" {
		p.section("Protection:", nonEmpty(fmt.Sprintf("%s (%s)", r.Mode, modeSourceText[r.ModeSource]), r.ModeWarning)...)
	}
	if r.Blocked != nil {
		p.section(fmt.Sprintf("Blocked for %s:", age(r.Blocked.Since.Time)), r.Blocked.Message)
	}
	p.section("If you delete it now:", r.Delete.Message)
	p.section("To undo the delete:", nonEmpty(r.Commands.Restore)...)
	p.section("To free it, remove or retarget each user:", r.Commands.Unblock...)
	unprotect := "To turn its protection off, so that a delete cuts its traffic:"
	if r.Blocked != nil && r.Blocked.Reason == v1alpha1.ReasonHeld {
		unprotect = "To let it go now, which cuts its traffic:"
	}
	p.section(unprotect, nonEmpty(r.Commands.Unprotect)...)
	p.section("If the operator is down, no delete finishes until you remove the finalizer:", nonEmpty(r.Commands.Release)...)
}

func (r whyReport) headline() string {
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

func (r whyReport) addUsers(root *tree) {
	if r.InUse != metav1.ConditionTrue {
		return
	}
	gateways := map[object][]attachment{}
	for _, a := range r.Gateways {
		gateways[a.Route] = append(gateways[a.Route], a)
	}
	branch := root.addf("Used by")
	for _, c := range r.Claims {
		branch.addf("%s", c)
	}
	for _, route := range r.Routes {
		node := branch.addf("%s", route.object)
		if route.Via != "" {
			node.text += ", through pool " + route.Via
		}
		if route.ZeroWeight {
			node.text += ", only with weight 0"
		}
		for _, a := range gateways[route.object] {
			if line := node.addf("%s: %s", a.object, a.State); a.Message != "" {
				line.text += fmt.Sprintf(" (%.200s)", a.Message)
			}
		}
		if route.Grant != "" {
			node.addf("%s %s/%s permits it", refs.KindGrant, r.Namespace, route.Grant)
		}
	}
}

func (r whyReport) addPools(root *tree) {
	for _, pool := range r.Pools {
		node, problems := root, root
		if r.Kind == refs.KindService {
			node = root.addf("Picker of %s", pool.object)
			problems = node
			if pool.Terminating {
				node.text += ", which is being deleted"
			}
		} else if pool.Picker != nil {
			problems = root.addf("Picker %s", pool.Picker.object)
			r.PickerEndpoints.addTo(problems, "Endpoints")
		}
		// That the Service itself is being deleted has a section of its own.
		if pool.Picker != nil && pool.Picker.Message != "" && (r.Kind == refs.KindPool || pool.Picker.Problem != v1alpha1.ReasonPickerTerminating) {
			problems.addf("%s", pool.Picker.Message)
		}
		pool.Endpoints.addTo(node, "Model servers")
	}
	if r.Kind == refs.KindService {
		r.PickerEndpoints.addTo(root, "Endpoints")
	}
}

func (e *endpoints) addTo(parent *tree, title string) {
	if e == nil {
		return
	}
	if e.Unreadable != "" {
		parent.addf("%s: %s", title, e.Unreadable)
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
	node := parent.addf("%s: %d of %d ready", title, len(ready), len(e.Items))
	for i, line := range slices.Concat(notReady, ready) {
		if i == maxEndpointLines {
			node.addf("and %d more", len(e.Items)-i)
			break
		}
		node.addf("%s", line)
	}
}

func nonEmpty(lines ...string) []string {
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}
