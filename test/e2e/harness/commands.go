package harness

import (
	"regexp"

	. "github.com/onsi/gomega"
)

// Try runs kubectl or helm in the scenario's namespace, and returns what it printed and whether
// it failed. The working tree's plugin is on the path, as in Try("kubectl", "poolwarden", "status").
func (s *Scenario) Try(tool string, args ...string) (string, error) {
	// The flag comes last, because kubectl finds no plugin after one.
	return s.Cluster.Run(s.T.Context(), "", tool, append(args, "--namespace", s.Namespace)...)
}

// Run is Try for a command that must succeed.
func (s *Scenario) Run(tool string, args ...string) string {
	s.T.Helper()
	out, err := s.Try(tool, args...)
	s.Expect(err).NotTo(HaveOccurred())
	return out
}

// RunQuietly is Run for a command that must also draw no warning.
func (s *Scenario) RunQuietly(tool string, args ...string) string {
	s.T.Helper()
	out := s.Run(tool, args...)
	s.Expect(out).NotTo(ContainSubstring("Warning"), "the output of %s %v", tool, args)
	return out
}

// RunWarned is Run for a command that must draw a warning which says something.
func (s *Scenario) RunWarned(says, tool string, args ...string) string {
	s.T.Helper()
	out := s.Run(tool, args...)
	s.Expect(out).To(MatchRegexp("Warning: .*"+regexp.QuoteMeta(says)), "the output of %s %v", tool, args)
	return out
}

// RunRefused runs a command that the operator must refuse because it would cut a route, and returns what it printed.
func (s *Scenario) RunRefused(tool string, args ...string) string {
	s.T.Helper()
	out, err := s.Try(tool, args...)
	s.Expect(out).To(ContainSubstring(pathRefusal), "the output of %s %v", tool, args)
	s.Expect(err).To(HaveOccurred())
	return out
}

// In returns a view of the scenario whose commands run in another namespace.
func (s *Scenario) In(namespace string) *Scenario {
	view, steps := *s, *s.Scenario
	steps.Namespace, view.Scenario = namespace, &steps
	return &view
}
