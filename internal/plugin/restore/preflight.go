package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/text"
)

// preflight returns what would keep the restore from finishing, or make it cost another object.
func (r *restoration) preflight(ctx context.Context) error {
	target := r.Target.Kind.Meta(r.held)
	if others := plugin.OtherFinalizers(target); len(others) > 0 {
		return fmt.Errorf("other finalizers would keep it from going: %s. Wait for their controllers to remove them", strings.Join(others, ", "))
	}
	var unknown plugin.Gaps
	if _, err := r.cluster.Ask(ctx, func(view *plugin.View) (err error) {
		unknown, err = checkNeighbors(view, target)
		return err
	}); err != nil {
		return err
	}
	for _, gap := range unknown {
		r.terminal.Notef("Warning: any that it owns will be garbage collected: %s", gap)
	}

	// Dry runs pass through authorization, admission and quota as the real requests will.
	dryRun := []string{metav1.DryRunAll}
	_, err := r.client.Create(ctx, withoutNodePorts(r.fresh), metav1.CreateOptions{DryRun: dryRun})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("it could not be created again: %w", err)
	}
	if err := r.release(ctx, dryRun...); err != nil {
		return fmt.Errorf("its finalizer could not be removed: %w", err)
	}
	return nil
}

// checkNeighbors returns what the objects around the target have against a restore, and which of them it could not see.
func checkNeighbors(g graph.Graph, target kinds.Object) (unknown plugin.Gaps, _ error) {
	if graph.Meta(g, kinds.NamespaceKind.Ref("", target.Namespace)).Terminating() {
		return nil, errors.New("its namespace is being deleted, and nothing can be created there. Apply the saved file once the namespace is back")
	}
	var picker kinds.Ref
	if target.Kind == kinds.PoolKind {
		node, err := g.Get(target.Ref)
		if err := cmp.Or(err, g.Need(graph.Source{Kind: kinds.ServiceKind, Namespace: target.Namespace})); err != nil {
			return nil, fmt.Errorf("its picker could not be checked: %w", err)
		}
		if pool, found := node.(*kinds.Pool); found {
			picker, _ = pool.PickerService()
			// A held picker is held through its pool, and would be released in the moment that there is none.
			if service := graph.Picker(g, pool); service != nil && service.Terminating() {
				return nil, fmt.Errorf("its picker is being deleted too, and would be lost. First run: %s", plugin.RestoreCommand(picker))
			}
		}
	}

	var lost []kinds.Ref
	for _, kind := range append(kinds.Referrers(), kinds.GrantKind, kinds.PoolKind, kinds.ServiceKind) {
		nodes, err := graph.List[kinds.Node](g, kind, target.Namespace)
		unknown.AddError(kind, target.Namespace, err)
		for _, node := range nodes {
			// Other Services that a pool owns are a gateway's, which makes them again.
			if object := node.Meta(); object.SoleOwner == target.UID && (kind != kinds.ServiceKind || object.Ref == picker) {
				lost = append(lost, object.Ref)
			}
		}
	}
	if slices.SortFunc(lost, kinds.Compare); len(lost) > 0 {
		return nil, fmt.Errorf("it is the only owner of %s, which would be garbage collected. First remove their ownerReferences", text.Join(text.Describe(lost)))
	}
	return unknown, nil
}

// withoutNodePorts is for the dry run, during which the held Service still has them.
func withoutNodePorts(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	unstructured.RemoveNestedField(object.Object, "spec", "healthCheckNodePort")
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ports")
	ports, _ := field.([]any)
	for _, port := range ports {
		if port, ok := port.(map[string]any); ok {
			delete(port, "nodePort")
		}
	}
	return object
}
