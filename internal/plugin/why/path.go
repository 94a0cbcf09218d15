package why

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
)

// attachment is a route's tie to a Gateway.
type attachment struct {
	kinds.Ref

	Route kinds.Ref `json:"route"`
	// State is Accepted, Rejected, Pending or NotFound.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

type poolDetail struct {
	kinds.Ref

	Terminating bool `json:"terminating,omitempty"`
	// Absence says why there is no more to tell: the pool does not exist, or cannot be read.
	Absence        string           `json:"absence,omitempty"`
	Selector       string           `json:"selector,omitempty"`
	TargetPorts    []int32          `json:"targetPorts,omitempty"`
	Picker         *plugin.Picker   `json:"picker,omitempty"`
	PickerPort     int32            `json:"pickerPort,omitempty"`
	PickerSelector string           `json:"pickerSelector,omitempty"`
	Pickers        []workloadDetail `json:"pickers,omitempty"`
	ModelServers   []workloadDetail `json:"modelServers,omitempty"`
	Endpoints      endpoints        `json:"endpoints"`
}

type workloadDetail struct {
	kinds.Ref

	Ready        int32 `json:"ready"`
	Replicas     int32 `json:"replicas"`
	OnlyPrefills bool  `json:"onlyPrefills,omitempty"`
}

// backend is a route's tie to a pool or a Service.
type backend struct {
	kinds.Ref

	Route kinds.Ref `json:"route"`
	// Weights are those that the route's rules give it, where it has other backends too.
	Weights []int64 `json:"weights,omitempty"`
}

// addRoutes adds the ties of routes to their Gateways, and to those of their backends that pass a test.
func (r *report) addRoutes(g graph.Graph, routes []graph.User, shown func(kinds.Ref) bool) {
	for _, route := range routes {
		for _, parent := range route.Parents {
			r.Gateways = append(r.Gateways, attachmentOf(g, route.Ref, parent))
		}
		for _, to := range route.Backends {
			tie := backend{Ref: to.Ref, Route: route.Ref}
			for _, place := range to.Places {
				if place.Weight > 0 {
					tie.Weights = append(tie.Weights, place.Weight)
				}
			}
			if to.ZeroWeight {
				tie.Weights = []int64{0}
			}
			if shown(to.Ref) {
				r.Backends = append(r.Backends, tie)
			}
		}
	}
}

var states = map[metav1.ConditionStatus]string{metav1.ConditionTrue: "Accepted", metav1.ConditionFalse: "Rejected", metav1.ConditionUnknown: "Pending"}

func attachmentOf(g graph.Graph, route kinds.Ref, parent kinds.Parent) attachment {
	if gateway, err := g.Get(parent.Gateway); gateway == nil && err == nil {
		return attachment{Ref: parent.Gateway, Route: route, State: "NotFound"}
	}
	answer := kinds.Acceptance(parent.Answers)
	return attachment{Ref: parent.Gateway, Route: route, State: states[answer.Accepted], Message: answer.Message}
}

func detailOf(view *plugin.View, ref kinds.Ref) poolDetail {
	node, err := view.Get(ref)
	pool, _ := node.(*kinds.Pool)
	if err != nil {
		return poolDetail{Ref: ref, Absence: plugin.GapOf(ref.Kind, ref.Namespace, err).String()}
	} else if pool == nil {
		return poolDetail{Ref: ref, Absence: "NotFound"}
	}
	detail := poolDetail{
		Ref: ref, Terminating: pool.Terminating(), Selector: pool.Selector.String(), TargetPorts: pool.TargetPorts(),
		Picker: plugin.PickerOf(view, pool), ModelServers: workloadsOf(view.Survey().Servers(ref.Namespace, pool.Selector)), Endpoints: poolEndpoints(view, pool),
	}
	if plugin.IsStandIn(pool.Object) {
		counts := graph.Record(view, pool.Object).Endpoints
		detail.Endpoints.Unreadable = fmt.Sprintf("%d of %d ready, as its PoolUsage says", counts.Ready, counts.Total)
	}
	if service := graph.Picker(view, pool); service != nil {
		detail.PickerPort, detail.PickerSelector = pool.Picker.Port, service.Selector.String()
		detail.Pickers = workloadsOf(view.Survey().Servers(ref.Namespace, service.Selector))
	}
	return detail
}

// workloadsOf leaves out Pods, which are shown as endpoints.
func workloadsOf(servers []graph.Server) (workloads []workloadDetail) {
	for _, server := range servers {
		if server.Kind != kinds.PodKind {
			workloads = append(workloads, workloadDetail{server.Ref, server.Ready, server.Replicas, server.OnlyPrefills()})
		}
	}
	return workloads
}
