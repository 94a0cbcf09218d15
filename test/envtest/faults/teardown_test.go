package faults

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// tearDown deletes every namespace, each of which must finish. It lowers no mode.
// Where a delete is refused, it removes only the pins, exports and outside routes that the model finds.
func (r *run) tearDown(ctx context.Context) error {
	for _, name := range r.opened {
		if err := patiently(ctx, "the delete of "+name, func() error {
			err := r.deleteNamespace(ctx, name)
			if refusedAsCut(err) {
				return errors.Join(err, r.retire(ctx, name))
			} else if err != nil {
				return errors.Join(err, r.replicas.revive(ctx))
			}
			return nil
		}); err != nil {
			return &violation{"wedged", err.Error()}
		}
	}
	return r.settle(ctx)
}

func (r *run) deleteNamespace(ctx context.Context, name string) error {
	return client.IgnoreNotFound(r.cluster.Client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// retire removes a namespace's pins and exports, and the routes of other namespaces that need it.
func (r *run) retire(ctx context.Context, namespace string) (err error) {
	unpin := client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"annotations":{"`+v1alpha1.PinnedAnnotation+`":null,"`+v1alpha1.ExportAnnotation+`":null}}}`))
	w := r.journal.latest()
	for _, p := range w.paths() {
		needs := slices.ContainsFunc(append(parentsOf(p.route), p.pool), func(key client.ObjectKey) bool { return key.Namespace == namespace })
		if needs && p.route == nil {
			err = errors.Join(err, r.cluster.Client.Patch(ctx, w.objects[pools][p.pool].DeepCopyObject().(client.Object), unpin))
		} else if needs && p.route.GetNamespace() != namespace {
			err = errors.Join(err, r.cluster.Client.Delete(ctx, p.route))
		}
	}
	return err
}
