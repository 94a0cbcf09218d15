package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

// section is a heading with its items. The first line of an item says what it is, and the others say more.
type section struct {
	heading string
	items   [][]string
}

func (r *report) WriteText(p *output.Page) {
	if p.Format == output.Markdown {
		p.Linef("### poolwarden: %s", r.verdict())
		for _, s := range r.sections() {
			s.writeMarkdown(p)
		}
		return
	}
	p.Linef("%s", r.verdict())
	for _, s := range r.sections() {
		var lines []string
		for _, item := range s.items {
			lines = append(append(lines, item[0]), text.Indent(item[1:])...)
		}
		p.Section(s.heading+":", lines...)
	}
}

// writeMarkdown puts every line in a code span, in which a name from a pull request can be no link, mention or markup.
func (s section) writeMarkdown(p *output.Page) {
	if len(s.items) > 0 {
		fmt.Fprintf(p, "\n**%s**\n\n", s.heading)
	}
	for _, item := range s.items {
		for i, line := range item {
			p.Linef("%s- `%s`", strings.Repeat("  ", min(i, 1)), strings.ReplaceAll(line, "`", `\u0060`))
		}
	}
}

func (r *report) verdict() string {
	verdict := "No problem introduced"
	if len(r.Introduced) > 0 {
		verdict = text.Count(len(r.Introduced), "problem") + " introduced"
	} else if len(r.Unreadable) > 0 {
		verdict = "Could not tell whether a problem is introduced"
	}
	return fmt.Sprintf("%s by applying %s and pruning %d.", verdict, text.Count(r.Applied, "object"), r.Pruned)
}

func (r *report) sections() []section {
	var refused [][]string
	for _, step := range r.Refused {
		refused = append(refused, []string{step.Step + " " + step.Object.String(), step.Message})
	}
	return []section{
		{"Introduced", itemsOf(r.Introduced, true)},
		{"Steps that admission would refuse", refused},
		{"Mended", itemsOf(r.Mended, false)},
		{"Already there", itemsOf(r.Standing, true)},
		{"Routes to pools that are removed", slices.Collect(slices.Chunk(text.Describe(r.Retired), 1))},
		{"Not checked, because it resolves on neither side and may be in another release", itemsOf(r.NotChecked, false)},
		{"Could not be read", slices.Collect(slices.Chunk(text.Describe(r.Unreadable), 1))},
		{"Notes", slices.Collect(slices.Chunk(r.Notes, 1))},
	}
}

func itemsOf(findings []*finding, withFix bool) (items [][]string) {
	for _, f := range findings {
		item := []string{plugin.Headline(f.Problem), "Affects " + text.Join(text.Describe(f.Affects)) + "."}
		if withFix {
			item = append(item, f.Fix)
		}
		items = append(items, item)
	}
	return items
}
