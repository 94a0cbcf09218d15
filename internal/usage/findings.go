package usage

import (
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// RouteFindings judges every reference of a route as a new one, worst finding first.
func RouteFindings(view View, route *refs.Route) []policy.Finding {
	var findings []policy.Finding
	for _, miss := range route.NearMisses {
		findings = append(findings, policy.CheckNearMiss(miss))
	}
	for _, backend := range route.Backends {
		if finding := policy.CheckBackend(route, resolve(view, route.Ref, backend.Ref)); finding != nil {
			findings = append(findings, *finding)
		}
	}
	policy.WorstFirst(findings)
	return findings
}

func resolve(view View, route, target refs.Ref) policy.Backend {
	backend := policy.Backend{Ref: target, Permitted: route.Namespace == target.Namespace}
	if !backend.Permitted {
		_, backend.Permitted = refs.Permitted(route, target, view.Grants(target.Namespace))
	}
	if target.Kind == refs.KindService {
		backend.Service = view.Service(target)
	} else if backend.Pool = view.Pool(target); backend.Pool != nil {
		backend.Service = Picker(view, backend.Pool)
	}
	return backend
}

// PoolFindings judges a pool's picker reference, unless its old version, which may be nil, had the same.
func PoolFindings(view View, pool, old *refs.Pool) []policy.Finding {
	if finding := policy.CheckPicker(pool, old, Picker(view, pool)); finding != nil {
		return []policy.Finding{*finding}
	}
	return nil
}
