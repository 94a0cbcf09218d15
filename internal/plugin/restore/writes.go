package restore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

var (
	errChanged  = errors.New("it was changed after its manifest was saved")
	errReplaced = errors.New("another of that name was created in the meantime")
	errPutBack  = errors.New("a webhook puts the finalizer back")

	// writeBackoff tries for about 13 seconds.
	writeBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 9}
)

// release lets the held object go. It reads before each try, so a try whose answer was lost does no harm.
func (r *restoration) release(ctx context.Context, dryRun ...string) error {
	return retry.OnError(writeBackoff, transient, func() error {
		now, err := r.client.Get(ctx, r.Target.Name, metav1.GetOptions{})
		switch {
		case err != nil:
			return ignoreNotFound(err)
		case now.GetUID() != r.held.GetUID(), !equality.Semantic.DeepEqual(creatable(now), creatable(r.held)):
			return errChanged
		default:
			return ignoreNotFound(r.removeFinalizer(ctx, now.GetResourceVersion(), dryRun))
		}
	})
}

// removeFinalizer sets none in the same update, or the operator's webhook would
// put the finalizer back. The object goes with that update, so none is never stored.
func (r *restoration) removeFinalizer(ctx context.Context, resourceVersion string, dryRun []string) error {
	patch := fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"finalizers":null,"annotations":{%q:%q}}}`,
		resourceVersion, v1alpha1.ProtectionAnnotation, v1alpha1.ModeNone)
	patched, err := r.client.Patch(ctx, r.Target.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
	if err == nil && r.Target.Kind.Meta(patched).HasFinalizer() {
		return errPutBack
	}
	return err
}

// create looks after each failure, which for a Service need not be AlreadyExists although one does.
func (r *restoration) create(ctx context.Context) (created *unstructured.Unstructured, err error) {
	err = retry.OnError(writeBackoff, transient, func() error {
		var createErr error
		if created, createErr = r.client.Create(ctx, r.fresh, metav1.CreateOptions{}); createErr == nil {
			return nil
		}
		now, err := r.client.Get(ctx, r.Target.Name, metav1.GetOptions{})
		switch {
		case err != nil, now.GetUID() == r.held.GetUID():
			return createErr
		case now.GetDeletionTimestamp() == nil && equality.Semantic.DeepEqual(creatable(now), r.fresh):
			created = now // by a try whose answer was lost
			return nil
		default:
			return errReplaced
		}
	})
	return created, err
}

// returnFields gives each field back to its manager. A create makes them all
// the creator's, with which the next server-side apply by Helm or Flux would conflict.
func (r *restoration) returnFields(ctx context.Context, created *unstructured.Unstructured) error {
	managers := slices.DeleteFunc(r.held.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource != "" })
	if len(managers) == 0 {
		return nil
	}
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: created.GetUID(), ManagedFields: managers}})
	if err == nil {
		_, err = r.client.Patch(ctx, r.Target.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// transient reports whether a write may work if it is tried again.
func transient(err error) bool {
	switch {
	case errors.Is(err, errChanged), errors.Is(err, errReplaced), errors.Is(err, errPutBack), errors.Is(err, context.DeadlineExceeded):
		return false
	case apierrors.IsInvalid(err):
		return strings.Contains(err.Error(), "already allocated") // the old Service's address, for a moment
	default:
		return !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) && !apierrors.IsUnauthorized(err)
	}
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
