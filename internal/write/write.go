// Package write changes poolwarden's part of objects that belong to others.
//
// Each write is a patch that names only our fields, so other finalizers and
// fields that our types do not know survive. Each is locked to the
// resource version that it was decided on, and returns a conflict otherwise.
package write

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/refs"
)

// manager is on every write. The webhook that guards the finalizer passes over updates that carry it.
const manager = client.FieldOwner(v1alpha1.FieldManager)

// lock is the metadata that makes a patch conditional. A new object of the
// same name has another resource version too.
type lock struct {
	ResourceVersion string `json:"resourceVersion"`
}

// stub names an object, and has the API server answer with its metadata only.
func stub(ref refs.Ref) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}}
	if ref.Kind == refs.KindPool {
		object.APIVersion = inferencev1.GroupVersion.String()
	} else {
		object.APIVersion = corev1.SchemeGroupVersion.String()
	}
	object.Kind = string(ref.Kind)
	return object
}

func patchStatus[P any](ctx context.Context, c client.Client, ref refs.Ref, patchType types.PatchType, patch P) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	return c.Status().Patch(ctx, stub(ref), client.RawPatch(patchType, data), manager)
}
