package status

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// Facts are what a PoolUsage reports.
type Facts struct {
	Pool       *refs.Pool
	Usage      policy.Usage
	Protection policy.Protection
	// Protective are the InUse and DeletionBlocked conditions.
	Protective []metav1.Condition
	// Picker is the picker Service, or nil.
	Picker            *refs.Service
	PickerHasEndpoint bool
	// Endpoints is nil if they cannot be counted.
	Endpoints *v1alpha1.EndpointCounts
	// Shadow is the ShadowServiceReady condition.
	Shadow metav1.Condition
}

// PoolUsage returns the status for the facts. Only transition times come from before.
func PoolUsage(f Facts, before []metav1.Condition) v1alpha1.PoolUsageStatus {
	state, pickerReady := picker(f)
	status := v1alpha1.PoolUsageStatus{
		Conditions:             Merge(before, f.Protective...),
		Mode:                   f.Protection.Mode,
		ModeWarning:            f.Protection.Warning,
		ReferenceCount:         int32(len(f.Usage.Routes)), //nolint:gosec // no cluster holds 2^31 routes
		Gateways:               gateways(f.Usage.Routes),
		PoolUID:                f.Pool.UID,
		ObservedPoolGeneration: f.Pool.Generation,
	}
	status.SetConditions(resolvedRefs(f), pickerReady, endpointsReady(f.Endpoints), f.Shadow)
	for _, route := range capped(f.Usage.Routes) {
		status.ReferencedBy = append(status.ReferencedBy, v1alpha1.RouteReference{Kind: string(route.Kind), Namespace: route.Namespace, Name: route.Name})
	}
	if ref := f.Pool.Picker; ref != nil {
		status.Picker = &v1alpha1.PickerStatus{Kind: string(ref.Kind), Name: ref.Name, Port: ref.Port, State: state}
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

func gateways(routes []policy.User) []v1alpha1.GatewayReference {
	var reached []refs.Ref
	for _, route := range routes {
		for _, parent := range route.Parents {
			reached = append(reached, parent.Gateway)
		}
	}
	slices.SortFunc(reached, refs.Compare)
	var listed []v1alpha1.GatewayReference
	for _, gateway := range capped(slices.Compact(reached)) {
		listed = append(listed, v1alpha1.GatewayReference{Namespace: gateway.Namespace, Name: gateway.Name})
	}
	return listed
}

const noPicker = "The pool names no picker."

func resolvedRefs(f Facts) metav1.Condition {
	const conditionType = v1alpha1.ConditionResolvedRefs
	if f.Pool.Picker == nil {
		return policy.Condition(conditionType, true, v1alpha1.ReasonNoPicker, noPicker)
	}
	if finding := policy.UnresolvedPicker(f.Pool, f.Picker); finding != nil {
		return policy.Condition(conditionType, false, finding.Reason, finding.Problem+" "+finding.Fix)
	}
	return policy.Condition(conditionType, true, v1alpha1.ReasonResolvedRefs, "The picker reference resolves.")
}

func picker(f Facts) (v1alpha1.PickerState, metav1.Condition) {
	const conditionType = v1alpha1.ConditionPickerReady
	if f.Pool.Picker == nil {
		return "", policy.Condition(conditionType, true, v1alpha1.ReasonNoPicker, noPicker)
	}
	unresolved := policy.UnresolvedPicker(f.Pool, f.Picker)
	state := v1alpha1.PickerStateInvalid
	if f.Picker == nil {
		if unresolved.Reason == v1alpha1.ReasonPickerNotFound {
			state = v1alpha1.PickerStateNotFound
		}
		return state, policy.Condition(conditionType, false, unresolved.Reason, unresolved.Problem)
	}

	var condition metav1.Condition
	switch {
	case f.Picker.Terminating():
		state, condition = v1alpha1.PickerStateTerminating, policy.Condition(conditionType, false, v1alpha1.ReasonPickerTerminating, f.Picker.String()+" is being deleted.")
	case f.PickerHasEndpoint:
		state, condition = v1alpha1.PickerStateReady, policy.Condition(conditionType, true, v1alpha1.ReasonReady, f.Picker.String()+" has a ready endpoint.")
	default:
		message := f.Picker.String() + " has no ready endpoint."
		if !f.Picker.HasSelector && !f.Picker.ExternalName {
			message += fmt.Sprintf(" It has no selector: give its EndpointSlices the label %s=%s.", v1alpha1.RoleLabel, v1alpha1.RolePicker)
		}
		state, condition = v1alpha1.PickerStateNotReady, policy.Condition(conditionType, false, v1alpha1.ReasonPickerNotReady, message)
	}
	if unresolved != nil && !f.Picker.Terminating() {
		state = v1alpha1.PickerStateInvalid
	}
	return state, condition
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
