package kube

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// Each write to another's object is a patch that names only our fields, so other
// finalizers and fields that our types do not know survive. Each is locked to the
// resource version that it was decided on, and returns a conflict otherwise.

// manager is on every write. The webhook that guards the finalizer passes over updates that carry it.
const manager = client.FieldOwner(v1alpha1.FieldManager)

// lock is the metadata that makes a patch conditional. A new object of the
// same name has another resource version too.
type lock struct {
	ResourceVersion string `json:"resourceVersion"`
}

// WriteMetadata gives a pool or a Service exactly this finalizer and role label. It writes nothing if it has them.
func WriteMetadata(ctx context.Context, c client.Client, target kinds.Object, want kinds.ManagedMetadata) error {
	if want == target.ManagedMetadata() {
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
	if !want.Finalizer {
		metadata.Finalizers = slices.DeleteFunc(metadata.Finalizers, func(name string) bool { return name == v1alpha1.Finalizer })
	} else if !target.HasFinalizer() {
		metadata.Finalizers = append(metadata.Finalizers, v1alpha1.Finalizer)
	}
	if want.Role != target.Role {
		metadata.Labels = map[string]*string{v1alpha1.RoleLabel: nil}
		if want.Role != "" {
			metadata.Labels[v1alpha1.RoleLabel] = &want.Role
		}
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	written := stub(target.Ref)
	if err := c.Patch(ctx, written, client.RawPatch(types.MergePatchType, data), manager); err != nil {
		return err
	}
	if want.Finalizer && !slices.Contains(written.Finalizers, v1alpha1.Finalizer) {
		return errors.New("a mutating admission webhook or policy took it out of the patch")
	}
	return nil
}

// stub names an object, and has the API server answer with its metadata only.
func stub(ref kinds.Ref) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: ref.Kind.APIVersion(), Kind: ref.Kind.Name},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name},
	}
}

func patchStatus[P any](ctx context.Context, c client.Client, ref kinds.Ref, patchType types.PatchType, patch P) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.Status().Patch(ctx, stub(ref), client.RawPatch(patchType, data), manager)
}
