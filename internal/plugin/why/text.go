package why

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

func (r *report) WriteText(p *output.Page) {
	if p.Format == output.Mermaid {
		r.writeMermaid(p)
		return
	}
	p.Linef("%s", r.verdict())
	var problems, unchecked []string
	for _, problem := range r.Problems {
		problems = append(problems, plugin.Headline(problem), "  "+problem.Fix)
	}
	p.Section("Problems:", problems...)
	p.Linef("")
	p.Tree(r.tree())

	if len(r.Recorded) > 0 || r.FromRecord {
		p.Section("Some of this is what the operator last recorded in a PoolUsage, because you may not read enough:",
			append(text.Describe(r.Recorded), "A PoolUsage lists the first 32 routes, and knows nothing of Pods' states, ConfigMaps or RBAC.")...)
	}
	for _, gap := range r.NotChecked {
		unchecked = append(unchecked, gap.Kind.Name+"s")
	}
	slices.Sort(unchecked)
	p.Section("Problems may be missing, because these cannot be read:", strings.Join(slices.Compact(unchecked), ", "))
	p.Section("Users may be missing:", text.Describe(slices.Concat(r.Unreadable, r.Skipped))...)
	p.Section("Routes that do not count may be missing:", text.Describe(r.NotSearched)...)
	if r.Mode != "" {
		p.Section("Protection:", fmt.Sprintf("%s (%s)", r.Mode, r.ModeSource.Explanation()), r.ModeWarning)
	}
	if r.Blocked != nil {
		p.Section(fmt.Sprintf("Blocked for %s:", output.Age(r.Blocked.Since.Time)), r.Blocked.Message)
	}
	p.Section("If you delete it now:", r.Delete.Message)
	r.writeCommands(p)
}

// writeCommands ends with those that destroy.
func (r *report) writeCommands(p *output.Page) {
	c := r.Commands
	p.Section("To undo the delete:", c.Restore)
	if len(c.Retire) > 0 {
		p.Section("It is idle. To retire it, once you know that no client reaches it without a route:", c.lines(c.Retire)...)
	} else {
		p.Section("To free it, remove or retarget each user:", c.lines(c.Unblock)...)
	}
	unprotect := "To turn its protection off, so that a delete cuts its traffic:"
	if r.Blocked != nil && r.Blocked.Reason == v1alpha1.ReasonHeld {
		unprotect = "To let it go now, which cuts its traffic:"
	}
	p.Section(unprotect, c.Unprotect)
	p.Section("If the operator is down, no delete finishes until you remove the finalizer:", c.Release)
}

var uses = map[metav1.ConditionStatus]string{metav1.ConditionTrue: "is in use", metav1.ConditionFalse: "is not in use", metav1.ConditionUnknown: "may be in use"}

func (r *report) verdict() string {
	subject, failure := r.String()+" "+uses[r.InUse]+", and", "a path through it is broken"
	if r.Kind.Referrer != nil {
		subject, failure = r.String()+":", "requests fail"
	} else if r.Kind == kinds.PoolKind {
		failure = "cannot serve"
	}
	switch {
	case r.Status == metav1.ConditionFalse && len(r.Problems) > 0:
		return fmt.Sprintf("%s %s (%s)", subject, failure, r.Problems[0].Reason)
	case r.Status == metav1.ConditionTrue && len(r.Problems) > 0:
		return fmt.Sprintf("%s there may be a problem (%s)", subject, r.Problems[0].Reason)
	case r.Status == metav1.ConditionTrue:
		return subject + " no problem was found"
	case r.Status != "" || r.InUse == metav1.ConditionUnknown:
		return subject + " too little can be read to tell whether it serves"
	case r.Kind == kinds.ServiceKind:
		return r.String() + " is no pool's picker, so poolwarden does not protect it"
	default:
		return r.String() + " is on no path that sends requests to a pool"
	}
}
