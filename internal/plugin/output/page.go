package output

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Page collects lines of text. Nothing put in a line can start another.
type Page struct {
	strings.Builder

	// Format is empty for plain text, or else a format that the verb writes itself.
	Format Format
}

// Linef adds a line.
func (p *Page) Linef(format string, args ...any) {
	fmt.Fprintln(p, Printable(fmt.Sprintf(format, args...)))
}

// Section adds a heading and those of the lines that are not empty, if there are any.
func (p *Page) Section(heading string, lines ...string) {
	if lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "" }); len(lines) > 0 {
		fmt.Fprintln(p)
		p.Linef("%s", heading)
	}
	for _, line := range lines {
		p.Linef("  %s", line)
	}
}

// Table adds rows in columns, as kubectl does. An empty cell shows as a dash.
// The first column is the namespace, which is left out unless there are several.
func (p *Page) Table(rows [][]string, allNamespaces bool) {
	table := tabwriter.NewWriter(p, 0, 0, 3, ' ', 0)
	for _, cells := range rows {
		if !allNamespaces {
			cells = cells[1:]
		}
		for i, cell := range cells {
			cells[i] = Printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // Writing to a page cannot fail.
}

// Tree is a line of text with the lines below it.
type Tree struct {
	Text     string
	children []*Tree
}

// Addf adds a line below this one, and returns it.
func (t *Tree) Addf(format string, args ...any) *Tree {
	child := &Tree{Text: fmt.Sprintf(format, args...)}
	t.children = append(t.children, child)
	return child
}

// Tree draws a tree.
func (p *Page) Tree(root *Tree) { root.write(p, "", "") }

func (t *Tree) write(p *Page, branch, indent string) {
	p.Linef("%s%s", branch, t.Text)
	for i, child := range t.children {
		if i < len(t.children)-1 {
			child.write(p, indent+"├── ", indent+"│   ")
		} else {
			child.write(p, indent+"└── ", indent+"    ")
		}
	}
}

// Age returns the time since a moment, as kubectl words it.
func Age(since time.Time) string { return duration.HumanDuration(max(time.Since(since), 0)) }

var markup = regexp.MustCompile(`[^\pL\pN ,./-]`)

// Entities keeps text from acting as markup, by writing signs as numeric references that start with a prefix.
func Entities(text, prefix string) string {
	return markup.ReplaceAllStringFunc(text, func(sign string) string { return fmt.Sprintf("%s%d;", prefix, []rune(sign)[0]) })
}
