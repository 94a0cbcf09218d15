package plugin

import (
	"cmp"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// ModeSource says how the mode of an object is known.
type ModeSource string

const (
	fromOperatorNamespace ModeSource = "OperatorNamespace"
	fromObject            ModeSource = "Object"
	fromNamespace         ModeSource = "Namespace"
	fromFlag              ModeSource = "Flag"
	fromRecord            ModeSource = "PoolUsage"
	// Assumed is a guess.
	Assumed ModeSource = "Assumed"
)

var modeSourceText = map[ModeSource]string{
	fromOperatorNamespace: "as always in the operator's namespace",
	fromObject:            "from its annotation",
	fromNamespace:         "from its namespace",
	fromFlag:              "from --default-protection",
	fromRecord:            "as the operator last recorded in a PoolUsage",
	Assumed:               "assumed: the operator's default or the namespace could not be read; see --default-protection",
}

// Explanation words the source for people.
func (s ModeSource) Explanation() string { return modeSourceText[s] }

// Policy returns the operator's policy as it applies to a target.
func (v *View) Policy(target kinds.Object) (policy.Policy, ModeSource) {
	told := v.Settings.DefaultMode
	rules := policy.Policy{DefaultMode: cmp.Or(told, v1alpha1.ModeRefuse), OperatorNamespace: v.Operator.Namespace}
	namespace, err := v.Get(kinds.NamespaceKind.Ref("", target.Namespace))
	switch {
	case IsStandIn(target):
		return rules, fromRecord
	case target.Namespace == rules.OperatorNamespace:
		return rules, fromOperatorNamespace
	case target.Protection != nil:
		return rules, fromObject
	case namespace != nil && namespace.Meta().Protection != nil:
		return rules, fromNamespace
	case told != "" && err == nil:
		return rules, fromFlag
	}
	if mode := v.recordedMode(target); mode != "" {
		rules.DefaultMode = mode
		return rules, fromRecord
	}
	return rules, Assumed
}

// recordedMode returns the mode that the operator last gave to a pool with no
// annotation in the target's namespace, trying the nearest pools first.
func (v *View) recordedMode(target kinds.Object) v1alpha1.Mode {
	inherited := func(pools ...*kinds.Pool) v1alpha1.Mode {
		for _, pool := range pools {
			if pool != nil && pool.Protection == nil && graph.Record(v, pool.Object).Mode != "" {
				return graph.Record(v, pool.Object).Mode
			}
		}
		return ""
	}
	mode := inherited(append(graph.PoolsOf(v, target.Ref), graph.Get[*kinds.Pool](v, target.Ref))...)
	if mode != "" || len(v.List(graph.Source{Kind: kinds.PoolUsageKind, Namespace: target.Namespace})) == 0 {
		return mode
	}
	pools, _ := graph.List[*kinds.Pool](v, kinds.PoolKind, target.Namespace)
	return inherited(pools...)
}
