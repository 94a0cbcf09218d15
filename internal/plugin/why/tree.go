package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
)

// maxEndpointLines bounds the endpoints in a tree. JSON and YAML have them all.
const maxEndpointLines = 5

// byRoute groups the ties of routes.
func byRoute[T any](ties []T, routeOf func(T) kinds.Ref) map[kinds.Ref][]T {
	groups := map[kinds.Ref][]T{}
	for _, tie := range ties {
		groups[routeOf(tie)] = append(groups[routeOf(tie)], tie)
	}
	return groups
}

func (r *report) tree() *output.Tree {
	root := &output.Tree{Text: r.String()}
	r.drawRoutes(root)
	if len(r.NotCounted) > 0 {
		branch := root.Addf("Not counted")
		for _, b := range r.NotCounted {
			branch.Addf("%s: %s", b.Ref, b.Message)
		}
	}
	for _, pool := range r.Pools {
		node := root
		if pool.Ref != r.Ref {
			node = root.Addf("%s", pool.Ref)
		}
		pool.draw(node, r.PickerEndpoints)
	}
	return root
}

func (r *report) drawRoutes(root *output.Tree) {
	if r.InUse != metav1.ConditionTrue {
		return
	}
	gateways := byRoute(r.Gateways, func(a attachment) kinds.Ref { return a.Route })
	backends := byRoute(r.Backends, func(b backend) kinds.Ref { return b.Route })
	users := root
	if r.Kind.Referrer == nil {
		users = root.Addf("Used by")
	}
	for _, claim := range r.Claims {
		users.Addf("%s", claim)
	}
	for _, route := range r.Routes {
		node := root
		if route.Ref != r.Ref {
			node = users.Addf("%s", route.Ref)
		}
		if route.Via != "" {
			node.Text += ", through pool " + route.Via
		}
		for _, a := range gateways[route.Ref] {
			if line := node.Addf("%s: %s", a.Ref, a.State); a.Message != "" {
				line.Text += fmt.Sprintf(" (%.200s)", a.Message)
			}
		}
		for _, b := range backends[route.Ref] {
			switch {
			case b.Ref != r.Ref && b.Name != route.Via:
				node.Addf("Sends to %s%s", b.Ref, prefixed(", with ", b.weights()))
			case route.ZeroWeight:
				node.Text += ", only with weight 0"
			default:
				node.Text += prefixed(", with ", b.weights())
			}
		}
		if route.Grant != "" {
			node.Addf("%s %s/%s permits it", kinds.GrantKind, r.Namespace, route.Grant)
		}
	}
}

func (b backend) weights() string { return prefixed("weight ", numbers(b.Weights)) }

func numbers[N int32 | int64](list []N) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(list), "[]"), " ", ", ")
}

// prefixed returns nothing for an empty value.
func prefixed(prefix, value string) string {
	if value == "" {
		return ""
	}
	return prefix + value
}

func (d poolDetail) draw(node *output.Tree, pickerEndpoints *endpoints) {
	if d.Absence != "" {
		node.Text += ": " + d.Absence
		return
	}
	node.Text += prefixed(", selects ", d.Selector) + prefixed(" on port ", numbers(d.TargetPorts))
	if d.Terminating {
		node.Text += ", is being deleted"
	}
	if d.Picker != nil {
		picker := node.Addf("Picker %s %s/%s", d.Picker.Kind, d.Picker.Namespace, d.Picker.Name)
		if d.PickerPort > 0 {
			picker.Text += fmt.Sprintf(" on port %d%s", d.PickerPort, prefixed(", selects ", d.PickerSelector))
		}
		picker.Text += prefixed(": ", d.Picker.Problem)
		for _, workload := range d.Pickers {
			picker.Addf("%s: %s", workload.Ref, workload.state())
		}
		if pickerEndpoints != nil {
			pickerEndpoints.draw(picker, "Endpoints", nil)
		}
	}
	d.Endpoints.draw(node, "Model servers", d.ModelServers)
}

func (w workloadDetail) state() string {
	state := fmt.Sprintf("%d of %d ready", w.Ready, w.Replicas)
	if w.OnlyPrefills {
		state += ", only prefills"
	}
	return state
}

func (e endpoints) draw(parent *output.Tree, title string, workloads []workloadDetail) {
	var ready, notReady []string
	pods := slices.Concat(e.Waiting, e.Items)
	for _, item := range pods {
		if line := item.Name + prefixed(" ", item.Address); item.Ready {
			ready = append(ready, line)
		} else {
			notReady = append(notReady, fmt.Sprintf("%s, not ready%.200s", line, prefixed(": ", item.Trouble)))
		}
	}
	node := parent.Addf("%s: %s", title, cmp.Or(e.Unreadable, fmt.Sprintf("%d of %d ready", len(ready), len(pods))))
	for _, workload := range workloads {
		node.Addf("%s: %s", workload.Ref, workload.state())
	}
	for i, line := range slices.Concat(notReady, ready) {
		if i == maxEndpointLines {
			node.Addf("and %d more", len(pods)-i)
			break
		}
		node.Addf("%s", line)
	}
}
