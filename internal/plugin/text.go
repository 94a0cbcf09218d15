package plugin

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

// page collects lines of text. Nothing put in a line can start another.
type page struct{ strings.Builder }

func (p *page) linef(format string, args ...any) {
	fmt.Fprintln(p, printable(fmt.Sprintf(format, args...)))
}

// section adds a heading and indented lines, if there are any.
func (p *page) section(heading string, lines ...string) {
	if len(lines) > 0 {
		fmt.Fprintln(p)
		p.linef("%s", heading)
	}
	for _, line := range lines {
		p.linef("  %s", line)
	}
}

// tree is a line of text with the lines below it.
type tree struct {
	text     string
	children []*tree
}

func (t *tree) addf(format string, args ...any) *tree {
	child := &tree{text: fmt.Sprintf(format, args...)}
	t.children = append(t.children, child)
	return child
}

func (t *tree) write(p *page, branch, indent string) {
	p.linef("%s%s", branch, t.text)
	for i, child := range t.children {
		if i < len(t.children)-1 {
			child.write(p, indent+"├── ", indent+"│   ")
		} else {
			child.write(p, indent+"└── ", indent+"    ")
		}
	}
}

func age(since time.Time) string { return duration.HumanDuration(max(time.Since(since), 0)) }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func describe[T fmt.Stringer](items []T) []string {
	var lines []string
	for _, item := range items {
		lines = append(lines, item.String())
	}
	return lines
}

// firstFew joins names, and ends a long list with "and N more".
func firstFew(names []string) string {
	const few = 3
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
