package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// few is how many names a message lists.
const few = 3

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
func quote(text string) string { return strconv.Quote(truncate(text, 60)) }

// oneLine bounds text from elsewhere and takes out what a terminal would act
// on. The API server drops a warning that has a control character.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, truncate(text, 500))
}

func truncate(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return text
}
