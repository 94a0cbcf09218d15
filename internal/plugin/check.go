package plugin

import (
	"context"
	"fmt"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

type checkReport struct {
	// Objects counts all that were read, and Checked those of a kind that matters.
	Objects  int       `json:"objects"`
	Checked  int       `json:"checked"`
	Findings []finding `json:"findings"`
	// Unreadable is what could hide a finding.
	Unreadable []gap `json:"unreadable,omitempty"`
	// Notes do not change the exit code.
	Notes []string `json:"notes,omitempty"`
}

type finding struct {
	Position manifest.Position `json:"position"`
	Object   object            `json:"object"`
	Reason   string            `json:"reason"`
	Problem  string            `json:"problem"`
	Fix      string            `json:"fix"`
	// Routes are those that a delete would break.
	Routes []user `json:"routes,omitempty"`
	// Delete is what poolwarden would do about that delete.
	Delete *deletion `json:"delete,omitempty"`
}

// Check validates the references in manifests as if they had been applied to
// the cluster. With no cluster, it holds them against each other alone.
func Check(ctx context.Context, cluster *Cluster, terminal Terminal, manifests Manifests) error {
	entries, total, err := manifests.read(terminal.In)
	if err != nil {
		return err
	}
	p := newPicture(cluster)
	if cluster != nil {
		var sources []source
		for _, e := range entries {
			sources = append(sources, e.needs()...)
		}
		if err := p.load(ctx, sources...); err != nil {
			return err
		}
	}
	for _, e := range entries {
		p.apply(e)
	}

	r := checkReport{Objects: total, Checked: len(entries), Findings: []finding{}}
	for _, e := range entries {
		r.Unreadable = append(r.Unreadable, p.gaps(e.needs()...)...)
		for _, f := range p.findings(e) {
			if cluster == nil {
				f = offline(f)
			}
			r.Findings = append(r.Findings, finding{Position: e.position, Object: object(e.Ref), Reason: f.Reason, Problem: f.Problem, Fix: f.Fix})
		}
	}
	return r.finish(terminal)
}

// needs returns what the entry's references are judged against.
func (e entry) needs() []source {
	var sources []source
	if e.pool != nil && e.pool.Picker != nil {
		sources = sourcesIn(e.Namespace, refs.KindService)
	}
	if e.route == nil {
		return sources
	}
	for _, backend := range e.route.Backends {
		sources = append(sources, sourcesIn(backend.Namespace, backend.Kind, refs.KindService)...)
		if backend.Namespace != e.Namespace {
			sources = append(sources, source{refs.KindGrant, backend.Namespace})
		}
	}
	return sources
}

// apply puts an entry in the picture. As in a cluster, that does not undo a delete.
func (p *picture) apply(e entry) {
	switch live, _ := usage.Target(p, e.Ref); {
	case e.pool != nil:
		e.pool.DeletedAt = live.DeletedAt
		p.AddPool(e.pool)
	case e.service != nil:
		e.service.DeletedAt, e.service.Role = live.DeletedAt, live.Role
		p.AddService(e.service)
	case e.grant != nil:
		p.AddGrant(e.grant)
	}
}

// absences are the findings that say that there is no object of a kind.
var absences = map[string]refs.Kind{
	policy.ReasonPoolNotFound:     refs.KindPool,
	policy.ReasonNotGranted:       refs.KindGrant,
	v1alpha1.ReasonPickerNotFound: refs.KindService,
}

// findings leaves out the absence of something that could not be looked for.
func (p *picture) findings(e entry) []policy.Finding {
	var all, known []policy.Finding
	if e.route != nil {
		all = usage.RouteFindings(p, e.route)
	} else if e.pool != nil {
		all = usage.PoolFindings(p, e.pool, nil)
	}
	for _, f := range all {
		if kind, absent := absences[f.Reason]; !absent || len(p.gaps(source{kind, f.To.Namespace})) == 0 {
			known = append(known, f)
		}
	}
	return known
}

// offline rewords an absence, since only the manifests were searched.
func offline(f policy.Finding) policy.Finding {
	switch kind, absent := absences[f.Reason]; {
	case kind == refs.KindGrant:
		f.Problem = fmt.Sprintf("No ReferenceGrant in the manifests permits the reference to %s.", f.To)
	case absent:
		f.Problem = fmt.Sprintf("%s is not in the manifests.", f.To)
		f.Fix = "Add it, correct the name, or leave out --offline to look in the cluster too."
	}
	return f
}

// finish prints the report. A finding is certain, so it outranks a gap.
func (r checkReport) finish(terminal Terminal) error {
	r.Unreadable = distinctGaps(r.Unreadable)
	switch err := terminal.print(r); {
	case err != nil:
		return err
	case len(r.Findings) > 0:
		return ErrFindings
	case len(r.Unreadable) > 0:
		return ErrIncomplete
	default:
		return nil
	}
}

func (r checkReport) writeText(p *page) {
	for _, f := range r.Findings {
		p.linef("%s: %s", f.Position, f.Object)
		p.linef("  %s", f.Problem)
		for _, route := range f.Routes {
			p.linef("    %s", route.object)
		}
		if f.Delete != nil {
			p.linef("  %s", f.Delete.Message)
		}
		p.linef("  %s", f.Fix)
	}
	for _, note := range r.Notes {
		p.linef("Note: %s", note)
	}
	for _, g := range r.Unreadable {
		p.linef("Not checked: %s", g)
	}
	result := count(len(r.Findings), "finding")
	if len(r.Findings) == 0 && len(r.Unreadable) > 0 {
		result = "could not tell"
	}
	p.linef("Checked %d of %s: %s.", r.Checked, count(r.Objects, "object"), result)
}
