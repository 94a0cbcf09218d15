package write

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// Marks gives a pool or a Service exactly these marks. It writes nothing if it has them.
func Marks(ctx context.Context, c client.Client, target refs.Target, marks policy.Marks) error {
	if marks == (policy.Marks{Finalizer: target.HasFinalizer(), Role: target.Role}) {
		return nil
	}
	var patch struct {
		Metadata struct {
			lock
			Finalizers []string           `json:"finalizers"`
			Labels     map[string]*string `json:"labels,omitempty"`
		} `json:"metadata"`
	}
	metadata := &patch.Metadata
	metadata.ResourceVersion, metadata.Finalizers = target.ResourceVersion, slices.Clone(target.Finalizers)
	if !marks.Finalizer {
		metadata.Finalizers = slices.DeleteFunc(metadata.Finalizers, func(name string) bool { return name == v1alpha1.Finalizer })
	} else if !target.HasFinalizer() {
		metadata.Finalizers = append(metadata.Finalizers, v1alpha1.Finalizer)
	}
	if marks.Role != target.Role {
		metadata.Labels = map[string]*string{v1alpha1.RoleLabel: nil}
		if marks.Role != "" {
			metadata.Labels[v1alpha1.RoleLabel] = &marks.Role
		}
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.Patch(ctx, stub(target.Ref), client.RawPatch(types.MergePatchType, data), manager)
}
