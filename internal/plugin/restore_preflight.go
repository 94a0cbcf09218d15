package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// preflight returns what would keep the restore from finishing, or make it cost another object.
func (r *restoration) preflight(ctx context.Context) error {
	target := refs.TargetOf(r.Target.Kind, r.held)
	if others := otherFinalizers(target); len(others) > 0 {
		return fmt.Errorf("other finalizers would keep it from going: %s. Wait for their controllers to remove them", strings.Join(others, ", "))
	}
	if err := r.checkNeighbors(ctx, target); err != nil {
		return err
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

func (r *restoration) checkNeighbors(ctx context.Context, target refs.Target) error {
	p := newPicture(r.cluster)
	dependents := sourcesIn(target.Namespace, refs.KindHTTPRoute, refs.KindGRPCRoute, refs.KindGrant, refs.KindPool, refs.KindService)
	if err := p.load(ctx, append(sourcesIn(target.Namespace, kindNamespace), dependents...)...); err != nil {
		return err
	}
	if p.Namespace(target.Namespace).Terminating {
		return errors.New("its namespace is being deleted, and nothing can be created there. Apply the saved file once the namespace is back")
	}

	var picker refs.Ref
	if target.Kind == refs.KindPool {
		if err := p.require(sourcesIn(target.Namespace, refs.KindPool, refs.KindService)...); err != nil {
			return fmt.Errorf("its picker could not be checked: %w", err)
		}
		if pool := p.Pool(target.Ref); pool != nil {
			picker, _ = pool.PickerService()
			// A held picker is held through its pool, and would be released in the moment that there is none.
			if service := usage.Picker(p, pool); service != nil && service.Terminating() {
				return fmt.Errorf("its picker is being deleted too, and would be lost. First run: %s", restoreCommand(picker))
			}
		}
	}

	// Other Services that a pool owns are a gateway's, which makes them again.
	lost := slices.DeleteFunc(p.dependents[target.UID], func(ref refs.Ref) bool { return ref.Kind == refs.KindService && ref != picker })
	if len(lost) > 0 {
		slices.SortFunc(lost, refs.Compare)
		return fmt.Errorf("it is the only owner of %s, which would be garbage collected. First remove their ownerReferences", firstFew(describe(lost)))
	}
	for _, g := range p.gaps(dependents...) {
		r.terminal.notef("Warning: any that it owns will be garbage collected: %s", g)
	}
	return nil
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
