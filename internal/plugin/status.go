package plugin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

type statusReport struct {
	Items []statusItem `json:"items"`
	// Unreadable is what could hide a user, or a picker.
	Unreadable []gap `json:"unreadable,omitempty"`

	allNamespaces bool
}

type statusItem struct {
	summary

	Picker *picker `json:"picker,omitempty"`
}

// picker is what a pool's endpointPickerRef names.
type picker struct {
	object

	// Problem is the reason why the reference does not resolve, or Unreadable.
	Problem string `json:"problem,omitempty"`
	Message string `json:"message,omitempty"`
}

// Status lists the pools and picker Services of a namespace, or of all if it is empty.
func Status(ctx context.Context, cluster *Cluster, terminal Terminal, namespace string) (err error) {
	p, namespaces := newPicture(cluster), []string{namespace}
	if namespace == metav1.NamespaceAll {
		namespaces, err = p.loadEverything(ctx)
	} else {
		err = p.loadUsers(ctx, namespace)
	}
	if err = cmp.Or(err, p.require(source{refs.KindPool, namespace})); err != nil {
		return err
	}
	r := p.status(namespaces)
	r.allNamespaces = namespace == metav1.NamespaceAll
	if err := terminal.print(r); err != nil {
		return err
	}

	if len(r.Items) == 0 && r.allNamespaces {
		terminal.notef("No InferencePools found.")
	} else if len(r.Items) == 0 {
		terminal.notef("No InferencePools found in namespace %s.", namespace)
	}
	for _, warning := range r.warnings(p.operator) {
		terminal.notef("Warning: %s", warning)
	}
	if len(r.Unreadable) > 0 {
		return ErrIncomplete
	}
	return nil
}

func (p *picture) status(namespaces []string) statusReport {
	r := statusReport{Items: []statusItem{}}
	listed := p.managed(namespaces...)
	leftOver := slices.SortedFunc(maps.Keys(p.guarded.Clone().Delete(listed...)), refs.Compare)
	for _, ref := range append(listed, leftOver...) {
		target, found := usage.Target(p, ref)
		if !found {
			r.Unreadable = append(r.Unreadable, p.gaps(source{ref.Kind, ref.Namespace})...)
			continue
		}
		item := statusItem{summary: p.summarize(usage.Of(p, target)), Picker: p.pickerOf(p.Pool(ref))}
		r.Items, r.Unreadable = append(r.Items, item), append(r.Unreadable, item.Unreadable...)
	}
	r.Unreadable = distinctGaps(r.Unreadable)
	return r
}

// pickerOf returns nil if there is no pool, or it names no picker.
func (p *picture) pickerOf(pool *refs.Pool) *picker {
	if pool == nil || pool.Picker == nil {
		return nil
	}
	found := &picker{object: object(pool.Picker.Ref)}
	for _, finding := range usage.PoolFindings(p, pool, nil) {
		found.Problem, found.Message = finding.Reason, finding.Problem+" "+finding.Fix
	}
	if gaps := p.gaps(source{refs.KindService, pool.Namespace}); len(gaps) > 0 && found.Problem == v1alpha1.ReasonPickerNotFound {
		found.Problem, found.Message = v1alpha1.ReasonUnreadable, gaps[0].String()
	}
	return found
}

func (r statusReport) warnings(o operator) []string {
	warnings := describe(r.Unreadable)
	var guessed, bare []string
	for _, item := range r.Items {
		if item.ModeWarning != "" && !slices.Contains(warnings, item.ModeWarning) {
			warnings = append(warnings, item.ModeWarning)
		}
		if item.ModeSource == assumed {
			guessed = append(guessed, item.String())
		}
		if !item.Finalizer && item.Mode != v1alpha1.ModeNone && item.Blocked == nil {
			bare = append(bare, item.String())
		}
	}
	if len(guessed) > 0 {
		warnings = append(warnings, fmt.Sprintf("the mode of %s is %s", count(len(guessed), "object"), modeSourceText[assumed]))
	}
	if len(bare) > 0 {
		warnings = append(warnings, "the operator has not put its finalizer on "+firstFew(bare))
	}
	if o.down {
		warnings = append(warnings, operatorDownText)
	}
	return warnings
}

func (r statusReport) writeText(p *page) {
	if len(r.Items) == 0 {
		return
	}
	table := tabwriter.NewWriter(p, 0, 0, 3, ' ', 0)
	row := func(cells ...string) {
		if !r.allNamespaces {
			cells = cells[1:]
		}
		for i, cell := range cells {
			cells[i] = printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("NAMESPACE", "NAME", "IN-USE", "MODE", "BLOCKED", "PICKER", "USED-BY")
	for _, item := range r.Items {
		row(item.Namespace, shortName(item.ref(), item.Namespace), string(item.InUse), string(item.Mode), item.blockedCell(), item.pickerCell(), item.usersCell())
	}
	_ = table.Flush() // a page cannot fail
}

func (i statusItem) blockedCell() string {
	if i.Blocked == nil {
		return ""
	}
	return fmt.Sprintf("%s (%s)", i.Blocked.Reason, age(i.Blocked.Since.Time))
}

func (i statusItem) pickerCell() string {
	switch {
	case i.Picker == nil:
		return ""
	case i.Picker.Problem != "":
		return fmt.Sprintf("%s (%s)", i.Picker.Name, strings.TrimPrefix(i.Picker.Problem, "Picker"))
	default:
		return i.Picker.Name
	}
}

func (i statusItem) usersCell() string {
	var users []string
	for _, c := range i.Claims {
		users = append(users, strings.ToLower(c.Reason))
	}
	users = slices.Compact(users)
	for _, route := range i.Routes {
		users = append(users, shortName(route.ref(), i.Namespace))
	}
	if len(i.Unreadable) > 0 {
		return strings.TrimSpace(firstFew(users) + " (some unreadable)")
	}
	return firstFew(users)
}
