// Package text words lists and counts, and keeps what users wrote from acting on a terminal or a shell.
package text

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Few is how many names a message lists.
	Few = 3
	// LineLimit leaves room for a pool and its picker with the longest names.
	LineLimit = 600
	// quoteLimit bounds a quotation as it is printed.
	quoteLimit = 64
)

// FirstFew describes the first items of a list, and ends a longer one with "and N more".
func FirstFew[T fmt.Stringer](items []T) []string {
	lines := Describe(items[:min(len(items), Few)])
	if len(items) > Few {
		lines = append(lines, fmt.Sprintf("and %d more", len(items)-Few))
	}
	return lines
}

// Join lists names in one line, and ends a long list with "and N more".
func Join(names []string) string {
	if len(names) > Few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:Few], ", "), len(names)-Few)
	}
	return strings.Join(names, ", ")
}

// Describe returns the text of each item.
func Describe[T fmt.Stringer](items []T) []string {
	var lines []string
	for _, item := range items {
		lines = append(lines, item.String())
	}
	return lines
}

// Count returns, for example, "1 route" or "2 routes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Indent returns the lines with two spaces before each.
func Indent(lines []string) []string {
	indented := make([]string, len(lines))
	for i, line := range lines {
		indented[i] = "  " + line
	}
	return indented
}

// Quote bounds and escapes text that a user wrote.
func Quote(text string) string {
	for keep := quoteLimit; ; keep-- {
		// An escape makes up to ten characters of one.
		if quoted := strconv.Quote(truncate(text, keep)); utf8.RuneCountInString(quoted) <= quoteLimit {
			return quoted
		}
	}
}

// OneLine bounds text from elsewhere and takes out what a terminal would act
// on. The API server drops a warning that has a control character.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, truncate(text, LineLimit))
}

func truncate(text string, limit int) string {
	for offset := range text {
		if limit--; limit < 0 {
			return text[:offset] + "..."
		}
	}
	return text
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// ShellWord quotes a word, if it needs that, for a POSIX shell or on Windows for PowerShell.
func ShellWord(word string) string {
	if plainWord.MatchString(filepath.ToSlash(word)) {
		return word
	}
	apostrophe := `'\''`
	if runtime.GOOS == "windows" {
		apostrophe = `''`
	}
	return "'" + strings.ReplaceAll(word, "'", apostrophe) + "'"
}
