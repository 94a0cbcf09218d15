package controllers

import (
	"cmp"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/datastore"
	"github.com/poolwarden/poolwarden/internal/informer"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// endpoints knows the Pods behind each pool, and whether a picker Service has a ready one.
type endpoints struct {
	cache        *usage.Cache
	datastore    *datastore.Source
	pickerSlices *informer.Store[pickerSlice]
}

// pickerSlice summarizes an EndpointSlice of a picker Service.
type pickerSlice struct {
	service refs.Ref
	ready   bool
}

func newEndpoints(config *Config) *endpoints {
	e := &endpoints{cache: config.Cache, pickerSlices: informer.New(config.Informers, resource.EndpointSlices, informer.Options[*discoveryv1.EndpointSlice, pickerSlice]{
		Summarize:     summarizePickerSlice,
		Keys:          func(slice *pickerSlice) []string { return []string{slice.service.String()} },
		LabelSelector: v1alpha1.RoleLabel + "=" + v1alpha1.RolePicker,
	})}
	if config.ShadowServices == Always {
		e.datastore = datastore.NewSliceSource(config.Clientset, datastore.SliceOptions{})
	} else {
		e.datastore = datastore.NewPodSource(config.Clientset, datastore.PodOptions{})
	}
	return e
}

func summarizePickerSlice(slice *discoveryv1.EndpointSlice) *pickerSlice {
	return &pickerSlice{
		service: refs.Ref{Kind: refs.KindService, Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]},
		ready:   slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }),
	}
}

// watch feeds pools to the datastore, and enqueues those whose endpoints or picker's endpoints change.
func (e *endpoints) watch(enqueue func(refs.Ref)) {
	e.datastore.Subscribe(func(pool types.NamespacedName) { enqueue(poolRef(pool.Namespace, pool.Name)) })
	e.cache.Pools.OnChange(func(before, pool *refs.Pool) {
		if pool == nil {
			e.datastore.DeletePool(before.Key())
			return
		}
		e.datastore.SetPool(&inferencev1.InferencePool{Spec: pool.Spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: pool.Namespace, Name: pool.Name, UID: pool.UID, Generation: pool.Generation, DeletionTimestamp: pool.DeletedAt,
		}})
	})
	e.pickerSlices.OnChange(func(before, after *pickerSlice) {
		if ptr.Equal(before, after) {
			return
		}
		for _, slice := range []*pickerSlice{cmp.Or(before, after), cmp.Or(after, before)} {
			for _, pool := range e.cache.PoolsOf(slice.service) {
				enqueue(pool.Ref)
			}
		}
	})
}

// count returns errCacheBehind until the datastore has this generation of the pool.
func (e *endpoints) count(pool *refs.Pool) (*v1alpha1.EndpointCounts, error) {
	snapshot := e.datastore.Snapshot(pool.Key())
	if snapshot == nil || snapshot.Pool.UID != pool.UID || snapshot.Pool.Generation != pool.Generation {
		return nil, errCacheBehind
	}
	return &v1alpha1.EndpointCounts{Ready: int32(snapshot.Ready), Total: int32(snapshot.Total)}, nil //nolint:gosec // no cluster holds 2^31 Pods
}

func (e *endpoints) pickerHasEndpoint(pool *refs.Pool) bool {
	picker, ok := pool.PickerService()
	return ok && slices.ContainsFunc(e.pickerSlices.Lookup(picker.String()), func(slice *pickerSlice) bool { return slice.ready })
}
