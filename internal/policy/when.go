package policy

import "github.com/poolwarden/poolwarden/internal/graph"

// When says which pools get something.
type When string

// The values of When.
const (
	Always     When = "always"
	WhileInUse When = "in-use"
	WhileHeld  When = "held"
	Never      When = "never"
)

// Applies reports whether a pool is one of those.
func (p Policy) Applies(when When, u graph.Usage) bool {
	return when == Always || (when == WhileInUse && u.InUse()) || (when == WhileHeld && p.Holds(u))
}
