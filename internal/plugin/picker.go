package plugin

import (
	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Picker is what a pool's endpointPickerRef names. Its kind may be one that is not known here.
type Picker struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Problem is the reason why the reference does not resolve, or Unreadable.
	Problem string `json:"problem,omitempty"`
	Message string `json:"message,omitempty"`
}

// PickerOf returns nil if there is no pool, or it names no picker.
func PickerOf(g graph.Graph, pool *kinds.Pool) *Picker {
	if pool == nil || pool.Picker == nil {
		return nil
	}
	picker := &Picker{Kind: pool.Picker.Kind, Namespace: pool.Namespace, Name: pool.Picker.Name}
	for _, problem := range graph.References(g, pool) {
		picker.Problem, picker.Message = problem.Reason, problem.Message+" "+problem.Fix
	}
	if service, ok := pool.PickerService(); ok {
		if _, err := g.Get(service); err != nil {
			picker.Problem, picker.Message = v1alpha1.ReasonUnreadable, GapOf(service.Kind, service.Namespace, err).String()
		}
	}
	return picker
}
