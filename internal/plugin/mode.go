package plugin

import (
	"cmp"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// modeSource says how the mode of an object is known.
type modeSource string

const (
	fromOperatorNamespace modeSource = "OperatorNamespace"
	fromObject            modeSource = "Object"
	fromNamespace         modeSource = "Namespace"
	fromFlag              modeSource = "Flag"
	fromRecord            modeSource = "PoolUsage"
	assumed               modeSource = "Assumed"
)

var modeSourceText = map[modeSource]string{
	fromOperatorNamespace: "as always in the operator's namespace",
	fromObject:            "from its annotation",
	fromNamespace:         "from its namespace",
	fromFlag:              "from --default-protection",
	fromRecord:            "as the operator last recorded in a PoolUsage",
	assumed:               "assumed: the operator's default or the namespace could not be read; see --default-protection",
}

// policyFor returns the operator's policy as it applies to a target.
func (p *picture) policyFor(target refs.Target) (policy.Policy, modeSource) {
	told := p.cluster.settings.DefaultMode
	rules := policy.Policy{DefaultMode: cmp.Or(told, v1alpha1.ModeRefuse), OperatorNamespace: p.operator.namespace}
	switch {
	case target.Namespace == rules.OperatorNamespace:
		return rules, fromOperatorNamespace
	case target.Protection != nil:
		return rules, fromObject
	case p.Namespace(target.Namespace).Protection != nil:
		return rules, fromNamespace
	case told != "" && len(p.gaps(source{kindNamespace, target.Namespace})) == 0:
		return rules, fromFlag
	}
	if mode := p.recordedMode(target); mode != "" {
		rules.DefaultMode = mode
		return rules, fromRecord
	}
	return rules, assumed
}

// recordedMode returns the mode that the operator last gave to a pool with no
// annotation in the target's namespace, trying the nearest pools first.
func (p *picture) recordedMode(target refs.Target) v1alpha1.Mode {
	inherited := func(pools ...*refs.Pool) v1alpha1.Mode {
		for _, pool := range pools {
			if pool != nil && pool.Namespace == target.Namespace && pool.Protection == nil && p.recordOf(pool.Target).Mode != "" {
				return p.recordOf(pool.Target).Mode
			}
		}
		return ""
	}
	if mode := inherited(append(p.PoolsOf(target.Ref), p.Pool(target.Ref))...); mode != "" || len(p.records) == 0 {
		return mode
	}
	return inherited(p.Pools()...)
}

// recordOf returns a pool's PoolUsage status, unless that is about an earlier pool of the name.
func (p *picture) recordOf(pool refs.Target) v1alpha1.PoolUsageStatus {
	if record := p.records[pool.Key()]; record.PoolUID == pool.UID {
		return record
	}
	return v1alpha1.PoolUsageStatus{}
}
