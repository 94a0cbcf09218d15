// Package status lists pools and their pickers, with their users, their blocked deletes and whether they serve.
package status

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

type report struct {
	Items []item `json:"items"`
	// Unreadable is what could hide a user, or a picker.
	Unreadable plugin.Gaps `json:"unreadable,omitempty"`

	allNamespaces bool
	operator      plugin.Operator
}

type item struct {
	plugin.Summary
	plugin.Serving

	Picker *plugin.Picker `json:"picker,omitempty"`
	// fault is why its mode is not what a delete gets, if the PoolUsage says so.
	fault string
}

// Run lists the pools and picker Services of a namespace, or of all if it is empty.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, namespace string) error {
	var r report
	if _, err := cluster.Inspect(ctx, func(view *plugin.View) (err error) {
		r, err = list(view, namespace)
		return err
	}); err != nil {
		return err
	}
	if err := terminal.Print(r); err != nil {
		return err
	}
	if len(r.Items) == 0 && r.allNamespaces {
		terminal.Notef("No InferencePools found.")
	} else if len(r.Items) == 0 {
		terminal.Notef("No InferencePools found in namespace %s.", namespace)
	}
	for _, warning := range r.warnings() {
		terminal.Notef("Warning: %s", warning)
	}
	return r.Unreadable.Err()
}

func list(view *plugin.View, namespace string) (report, error) {
	r := report{Items: []item{}, allNamespaces: namespace == metav1.NamespaceAll, operator: view.Operator}
	standIns := view.FallBack(namespace)
	targets, err := plugin.Managed(view, namespace)
	if standIns {
		err = nil
	}
	// While the operator is down, a Service keeps the finalizer after its pool is gone.
	services, _ := graph.List[*kinds.Service](view, kinds.ServiceKind, namespace)
	for _, service := range services {
		if service.HasFinalizer() && len(graph.PoolsOf(view, service.Ref)) == 0 {
			targets = append(targets, service.Ref)
		}
	}
	for _, ref := range targets {
		target, err := view.Get(ref)
		if r.Unreadable.AddError(ref.Kind, ref.Namespace, err); target == nil {
			continue
		}
		pool, _ := target.(*kinds.Pool)
		u := view.Users(*target.Meta())
		found := item{Summary: view.Summarize(u), Picker: plugin.PickerOf(view, pool)}
		if pool != nil {
			found.Serving, found.fault = view.PoolServing(pool, u.Routes), view.Unprotected(pool)
		}
		r.Items = append(r.Items, found)
		r.Unreadable.Add(found.Unreadable...)
	}
	return r, err
}

func (r report) warnings() []string {
	var warnings, guessed, bare, recorded []string
	gaps := slices.Clone(r.Unreadable)
	for _, item := range r.Items {
		gaps.Add(item.Skipped...)
		if item.ModeWarning != "" && !slices.Contains(warnings, item.ModeWarning) {
			warnings = append(warnings, item.ModeWarning)
		}
		if len(item.Recorded) > 0 || item.FromRecord {
			recorded = append(recorded, item.String())
		}
		if item.fault != "" {
			warnings = append(warnings, item.fault)
		}
		if item.ModeSource == plugin.Assumed {
			guessed = append(guessed, item.String())
		}
		if !item.Finalizer && item.Mode != v1alpha1.ModeNone && item.Blocked == nil {
			bare = append(bare, item.String())
		}
	}
	if len(guessed) > 0 {
		warnings = append(warnings, fmt.Sprintf("the mode of %s is %s", text.Count(len(guessed), "object"), plugin.Assumed.Explanation()))
	}
	if len(recorded) > 0 {
		warnings = append(warnings, "you may not read enough, so this shows what the operator last recorded in PoolUsages for "+text.Join(recorded))
	}
	if len(bare) > 0 {
		warnings = append(warnings, "the operator has not put its finalizer on "+text.Join(bare))
	}
	if r.operator.Down {
		warnings = append(warnings, plugin.OperatorDown)
	}
	return append(text.Describe(gaps), warnings...)
}

func (r report) WriteText(p *output.Page) {
	if len(r.Items) == 0 {
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "IN-USE", "MODE", "BLOCKED", "PICKER", "USED-BY", "SERVING"}}
	for _, i := range r.Items {
		rows = append(rows, []string{i.Namespace, plugin.ShortName(i.Ref, i.Namespace), string(i.InUse), string(i.Mode), i.blockedCell(), i.pickerCell(), i.usersCell(), i.servingCell()})
	}
	p.Table(rows, r.allNamespaces)
}

func (i item) blockedCell() string {
	if i.Blocked == nil {
		return ""
	}
	return fmt.Sprintf("%s (%s)", i.Blocked.Reason, output.Age(i.Blocked.Since.Time))
}

func (i item) pickerCell() string {
	switch {
	case i.Picker == nil:
		return ""
	case i.Picker.Problem != "":
		return fmt.Sprintf("%s (%s)", i.Picker.Name, strings.TrimPrefix(i.Picker.Problem, "Picker"))
	default:
		return i.Picker.Name
	}
}

func (i item) usersCell() string {
	var users []string
	for _, c := range i.Claims {
		users = append(users, strings.ToLower(c.Reason))
	}
	users = slices.Compact(users)
	for _, route := range i.Routes {
		users = append(users, plugin.ShortName(route.Ref, i.Namespace))
	}
	if len(i.Unreadable) > 0 {
		return strings.TrimSpace(text.Join(users) + " (some unreadable)")
	}
	return text.Join(users)
}

func (i item) servingCell() string {
	if i.Status == metav1.ConditionFalse && len(i.Problems) > 0 {
		return fmt.Sprintf("%s (%s)", i.Status, i.Problems[0].Reason)
	}
	return string(i.Status)
}
