package status

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Facts are what a PoolUsage reports, beside what the graph has.
type Facts struct {
	Pool   *kinds.Pool
	Usage  graph.Usage
	Policy policy.Policy
	// Endpoints is nil if they cannot be counted.
	Endpoints *v1alpha1.EndpointCounts
	// Shadow is the ShadowServiceReady condition.
	Shadow metav1.Condition
	Health policy.Health
	Now    time.Time
	// Referrers are those that the operator was configured with.
	Referrers []v1alpha1.Referrer
}

// PoolUsage returns the status for the facts. Only transition times and the notes of what happened earlier come from before.
func PoolUsage(g graph.Graph, f Facts, before []metav1.Condition) v1alpha1.PoolUsageStatus {
	protection, unresolved := f.Policy.Protection(f.Pool.Object, f.Usage.Namespace), graph.UnresolvedPicker(g, f.Pool)
	state, pickerReady := picker(g, f.Pool, unresolved)
	problems, isServing := serving(g, f)
	status := v1alpha1.PoolUsageStatus{
		Problems:               problems,
		Conditions:             before,
		Mode:                   protection.Mode,
		ModeWarning:            protection.Warning,
		ReferenceCount:         int32(len(f.Usage.Routes)), //nolint:gosec // no cluster holds 2^31 routes
		Gateways:               gateways(g, f.Usage.Routes),
		Referrers:              f.Referrers,
		PoolUID:                f.Pool.UID,
		ObservedPoolGeneration: f.Pool.Generation,
	}
	status.SetConditions(append(f.Policy.Conditions(f.Usage, before, f.Now), resolvedRefs(f.Pool, unresolved), pickerReady, endpointsReady(f.Endpoints), f.Shadow, isServing,
		f.Policy.Protected(g, f.Pool, f.Health, before))...)
	for _, route := range capped(f.Usage.Routes) {
		status.ReferencedBy = append(status.ReferencedBy, v1alpha1.RouteReference{Kind: route.Kind.String(), Namespace: route.Namespace, Name: route.Name})
	}
	if ref := f.Pool.Picker; ref != nil {
		status.Picker = &v1alpha1.PickerStatus{Kind: ref.Kind, Name: text.OneLine(ref.Name), Port: ref.Port, State: state}
	}
	if f.Endpoints != nil {
		status.Endpoints = *f.Endpoints
	}
	if f.Shadow.Status == metav1.ConditionTrue {
		status.ShadowService = v1alpha1.ShadowServiceName(f.Pool.Name)
	}
	return status
}

func capped[T any](items []T) []T { return items[:min(len(items), v1alpha1.MaxListed)] }

func gateways(g graph.Graph, routes []graph.User) []v1alpha1.GatewayReference {
	var reached []kinds.Ref
	for _, route := range routes {
		for _, parent := range route.Parents {
			if gateway, known := graph.GatewayOf(g, parent.Gateway); known {
				reached = append(reached, gateway)
			}
		}
	}
	slices.SortFunc(reached, kinds.Compare)
	var listed []v1alpha1.GatewayReference
	for _, gateway := range capped(slices.Compact(reached)) {
		listed = append(listed, v1alpha1.GatewayReference{Namespace: gateway.Namespace, Name: gateway.Name})
	}
	return listed
}

const noPicker = "The pool names no picker."

func resolvedRefs(pool *kinds.Pool, unresolved *graph.Problem) metav1.Condition {
	const conditionType = v1alpha1.ConditionResolvedRefs
	switch {
	case pool.Picker == nil:
		return policy.Condition(conditionType, true, v1alpha1.ReasonNoPicker, noPicker)
	case unresolved != nil:
		return policy.Condition(conditionType, false, unresolved.Reason, unresolved.Message+" "+unresolved.Fix)
	default:
		return policy.Condition(conditionType, true, v1alpha1.ReasonResolvedRefs, "The picker reference resolves.")
	}
}

func picker(g graph.Graph, pool *kinds.Pool, unresolved *graph.Problem) (v1alpha1.PickerState, metav1.Condition) {
	condition := func(ready bool, reason, message string) metav1.Condition {
		return policy.Condition(v1alpha1.ConditionPickerReady, ready, reason, message)
	}
	service := graph.Picker(g, pool)
	switch {
	case pool.Picker == nil:
		return "", condition(true, v1alpha1.ReasonNoPicker, noPicker)
	case service == nil && unresolved == nil:
		return v1alpha1.PickerStateNotReady, policy.Unknown(v1alpha1.ConditionPickerReady, v1alpha1.ReasonPending, "The picker Service has not been seen.")
	case service == nil && unresolved.Absent:
		return v1alpha1.PickerStateNotFound, condition(false, unresolved.Reason, unresolved.Message)
	case service == nil:
		return v1alpha1.PickerStateInvalid, condition(false, unresolved.Reason, unresolved.Message)
	case service.Terminating():
		return v1alpha1.PickerStateTerminating, condition(false, v1alpha1.ReasonPickerTerminating, service.String()+" is being deleted.")
	}
	state, ready := v1alpha1.PickerStateReady, condition(true, v1alpha1.ReasonReady, service.String()+" has a ready endpoint.")
	if graph.ServiceEndpoints(g, service.Ref).Ready == 0 {
		state, ready = v1alpha1.PickerStateNotReady, condition(false, v1alpha1.ReasonPickerNotReady, service.String()+" has no ready endpoint.")
		if service.Selector == "" && !service.ExternalName {
			ready.Message += fmt.Sprintf(" It has no selector: give its EndpointSlices the label %s=%s.", v1alpha1.RoleLabel, v1alpha1.RolePicker)
		}
	}
	if unresolved != nil {
		state = v1alpha1.PickerStateInvalid
	}
	return state, ready
}

func endpointsReady(endpoints *v1alpha1.EndpointCounts) metav1.Condition {
	const conditionType = v1alpha1.ConditionEndpointsReady
	switch {
	case endpoints == nil:
		return policy.Unknown(conditionType, v1alpha1.ReasonNoShadowService, "Endpoints are counted through the shadow Service: see ShadowServiceReady.")
	case endpoints.Ready == 0:
		return policy.Condition(conditionType, false, v1alpha1.ReasonNoReadyEndpoints, "The pool selects no ready Pod.")
	default:
		return policy.Condition(conditionType, true, v1alpha1.ReasonReady, "The pool selects a ready Pod.")
	}
}
