package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// few is how many names a message lists.
	few = 3
	// lineLimit leaves room for a pool and its picker with the longest names.
	lineLimit = 600
	// quoteLimit bounds a quotation as it is printed.
	quoteLimit = 64
	// warningsLimit is the total past which the API server cuts and drops warnings.
	warningsLimit = 4096
)

// firstFew returns the first names out of total, and then "and N more".
func firstFew(names []string, total int) []string {
	if total <= few {
		return names
	}
	return append(slices.Clone(names[:few]), fmt.Sprintf("and %d more", total-few))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func indent(lines []string) []string {
	indented := make([]string, len(lines))
	for i, line := range lines {
		indented[i] = "  " + line
	}
	return indented
}

// quote bounds and escapes text that a user wrote.
func quote(text string) string {
	for keep := quoteLimit; ; keep-- {
		// An escape makes up to ten characters of one.
		if quoted := strconv.Quote(truncate(text, keep)); utf8.RuneCountInString(quoted) <= quoteLimit {
			return quoted
		}
	}
}

// oneLine bounds text from elsewhere and takes out what a terminal would act
// on. The API server drops a warning that has a control character.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, truncate(text, lineLimit))
}

func truncate(text string, limit int) string {
	for offset := range text {
		if limit--; limit < 0 {
			return text[:offset] + "..."
		}
	}
	return text
}
