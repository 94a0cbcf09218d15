package check

import (
	"fmt"
	"slices"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

type report struct {
	// Objects counts all that were read, and Checked those of a kind that matters.
	Objects  int       `json:"objects"`
	Checked  int       `json:"checked"`
	Findings []finding `json:"findings"`
	// Unreadable is what could hide a finding.
	Unreadable plugin.Gaps `json:"unreadable,omitempty"`
	// Notes do not change the exit code.
	Notes []string `json:"notes,omitempty"`
}

type finding struct {
	Position manifest.Position `json:"position"`
	Object   kinds.Ref         `json:"object"`
	Reason   string            `json:"reason"`
	Problem  string            `json:"problem"`
	Fix      string            `json:"fix"`
	// Routes are those that a delete would break.
	Routes []plugin.User `json:"routes,omitempty"`
	// Delete is what poolwarden would do about that delete.
	Delete *plugin.Deletion `json:"delete,omitempty"`
}

func (r *report) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// finish prints the report. A finding is certain, so it outranks a gap.
func (r *report) finish(terminal output.Terminal) error {
	r.Unreadable = slices.DeleteFunc(r.Unreadable, func(gap plugin.Gap) bool {
		if gap.Kind.Optional {
			r.notef("Not searched: %s", gap)
		}
		return gap.Kind.Optional
	})
	switch err := terminal.Print(r); {
	case err != nil:
		return err
	case len(r.Findings) > 0:
		return plugin.ErrFindings
	default:
		return r.Unreadable.Err()
	}
}

func (r *report) WriteText(p *output.Page) {
	for _, f := range r.Findings {
		p.Linef("%s: %s", f.Position, f.Object)
		p.Linef("  %s", f.Problem)
		for _, route := range f.Routes {
			p.Linef("    %s", route.Ref)
		}
		if f.Delete != nil {
			p.Linef("  %s", f.Delete.Message)
		}
		p.Linef("  %s", f.Fix)
	}
	for _, note := range r.Notes {
		p.Linef("Note: %s", note)
	}
	for _, gap := range r.Unreadable {
		p.Linef("Not checked: %s", gap)
	}
	result := text.Count(len(r.Findings), "finding")
	if len(r.Findings) == 0 && len(r.Unreadable) > 0 {
		result = "could not tell"
	}
	p.Linef("Checked %d of %s: %s.", r.Checked, text.Count(r.Objects, "object"), result)
}
