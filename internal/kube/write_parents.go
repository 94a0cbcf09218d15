package kube

import (
	"context"
	"fmt"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// WriteParents applies an edit to a pool's status.parents.
func WriteParents(ctx context.Context, c client.Client, pool *kinds.Pool, edit kinds.ParentsEdit) error {
	if edit.Empty() {
		return nil
	}
	if len(edit.Remove) == len(pool.Parents) {
		// No entry stays, and the list may not be there for a JSON patch to point into.
		var patch struct {
			Metadata lock `json:"metadata"`
			Status   struct {
				Parents []inferencev1.ParentStatus `json:"parents"`
			} `json:"status"`
		}
		patch.Metadata.ResourceVersion, patch.Status.Parents = pool.ResourceVersion, edit.Append
		return patchStatus(ctx, c, pool.Ref, types.MergePatchType, patch)
	}

	at := func(i int) string { return fmt.Sprintf("/status/parents/%d", i) }
	patch := []jsonpatch.Operation{jsonpatch.NewOperation("replace", "/metadata/resourceVersion", pool.ResourceVersion)}
	for i, entry := range edit.Replace {
		patch = append(patch, jsonpatch.NewOperation("replace", at(i), entry))
	}
	for _, i := range slices.Backward(edit.Remove) {
		patch = append(patch, jsonpatch.NewOperation("remove", at(i), nil))
	}
	for _, entry := range edit.Append {
		patch = append(patch, jsonpatch.NewOperation("add", "/status/parents/-", entry))
	}
	return patchStatus(ctx, c, pool.Ref, types.JSONPatchType, patch)
}
