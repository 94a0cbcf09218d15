package datastore

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// record is a stripped Pod or EndpointSlice. The reflector needs its name while
// it collects a streamed listing.
type record = metav1.ObjectMetaAccessor

// recordKey makes the struct that embeds it a record.
type recordKey struct{ key types.NamespacedName }

func keyOf(object metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}

func (r recordKey) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: r.key.Namespace, Name: r.key.Name}
}

// feed applies a reflector's events straight to a Source. Unlike an informer,
// it needs no queue and no second cache, and sees a listing as one change.
type feed struct{ *Source }

var _ cache.TransformingStore = feed{}

func (f feed) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return f.kind.strip(object), nil }
}

func (f feed) Add(object any) error { return f.Update(object) }

func (f feed) Update(object any) error {
	stripped := f.kind.strip(object)
	f.update(func() []types.NamespacedName { return f.refresh(f.index.put(stripped)) })
	return nil
}

func (f feed) Delete(object any) error {
	key := keyOf(object.(metav1.Object))
	f.update(func() []types.NamespacedName { return f.refresh(f.index.remove(key)) })
	return nil
}

// Replace starts over from a listing, which drops whatever was deleted while no watch was open.
func (f feed) Replace(objects []any, _ string) error {
	fresh := f.kind.newIndex()
	for _, object := range objects {
		fresh.put(f.kind.strip(object))
	}
	f.update(func() []types.NamespacedName {
		if f.index == nil {
			defer close(f.synced)
		}
		f.index = fresh
		pools := slices.Collect(maps.Values(f.pools))
		for _, pool := range pools {
			fresh.addPool(pool)
		}
		return f.refresh(pools)
	})
	return nil
}

func (feed) Resync() error { return nil }
