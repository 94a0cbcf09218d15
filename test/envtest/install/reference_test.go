package install_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/test/scenario"
)

// section returns the text under a heading of the reference.
func section(s *scenario.Scenario, heading string) string {
	s.T.Helper()
	_, text, found := strings.Cut(read(s, "docs", "reference.md"), "\n## "+heading+"\n")
	s.Expect(found).To(BeTrue(), heading)
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

// expectDocumented expects a table to have a row for each name, and no other.
func expectDocumented(s *scenario.Scenario, heading string, names []string) {
	s.T.Helper()
	s.Expect(names).NotTo(BeEmpty())
	s.Expect(matches("(?m)^\\| `([^`]+)`", section(s, heading))).To(ConsistOf(names), "%s in docs/reference.md", heading)
}

// The metrics are checked where an operator runs.
func TestReferenceMatchesTheProduct(t *testing.T) {
	s := scenario.New(t, cluster)
	for heading, args := range map[string][]string{"Operator flags": {"--help"}, "Cleanup flags": {"cleanup", "--help"}, "Selftest flags": {"selftest", "--help"}} {
		_, help, _ := strings.Cut(must(poolwarden(s, cluster.Config, args...))(s), "\nFlags:\n")
		help = strings.Replace(help, "-h, --help", "", 1)
		flags := matches(`(?m)^ +(?:-\w, )?(--[\w-]+)`, help)
		expectDocumented(s, heading, flags)
		for _, flag := range flags {
			for _, value := range matches(flag+` .*\(default "?([^")]+)"?\)\n`, help) {
				s.Expect(section(s, heading)).To(ContainSubstring("| `%s` | `%s` |", flag, value))
			}
		}
	}
	expectDocumented(s, "Events", matches(`(?m)^\t\w+ += "(\w+)"$`, read(s, "internal", "events", "events.go")))
	for _, key := range matches(`= "(poolwarden\.dev/[\w-]+)"`, read(s, "api", "v1alpha1", "names.go")+read(s, "api", "v1alpha1", "shadow.go")) {
		s.Expect(read(s, "docs", "reference.md")).To(ContainSubstring("`" + key + "`"))
	}
}
