// Package kinds has one file for each kind of object that poolwarden knows: its
// API resource, the summary that stands for it in a graph, its edges, and how it is guarded.
//
// A summary keeps the few fields that decisions need. Caches hold summaries in
// place of the objects, and share them, so treat them as read-only.
package kinds

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind describes one API resource. There is one Kind for each, so pointers to them can be compared.
type Kind struct {
	Group, Name, Plural string
	// Versions all decode into the same Go type. The first that the cluster serves is used.
	Versions      []string
	ClusterScoped bool
	// BuiltIn is set if Kubernetes serves the kind without a CRD.
	BuiltIn bool

	// Cached is set if the operator watches the kind, and CacheSelector narrows that to some labels.
	Cached        bool
	CacheSelector string
	// Optional is set if the kind is not asked for until its CRD is seen, and the operator
	// carries on when its role lacks the kind, as after an upgrade of the image alone.
	Optional bool
	// Configured is set if the operator was told to follow the kind. To lack the right to that is never passed over.
	Configured bool
	// Qualified is set if another kind has the same name, so that this one is written with its group.
	Qualified bool
	// Unread is set if the operator never reads the kind, and so gets no right to.
	Unread bool
	// Finalized is set if objects of the kind get poolwarden's finalizer.
	Finalized bool
	// Referrer is set if objects of the kind name pools, as routes do.
	Referrer *Referrer
	Guard    Guard

	// podLabels are how the labels begin that a workload's controller adds to its Pods, with values that vary.
	podLabels []string
	object    APIObject
	list      runtime.Object
	summarize func(Object, APIObject) Node
}

// APIObject is a pointer to an API type.
type APIObject interface {
	metav1.Object
	runtime.Object
}

var registry []*Kind

// register adds a kind whose objects decode into O. Nothing guards the registry, so it must be filled before it is read.
func register[O APIObject, N Node](kind *Kind, object O, list runtime.Object, summarize func(Object, O) N) {
	kind.object, kind.list = object, list
	kind.summarize = func(meta Object, o APIObject) Node { return summarize(meta, o.(O)) }
	registry = append(registry, kind)
}

// registerMetadata adds a kind of which only the metadata is ever read.
func registerMetadata(kind *Kind) {
	register(kind, &metav1.PartialObjectMetadata{}, &metav1.PartialObjectMetadataList{},
		func(meta Object, _ *metav1.PartialObjectMetadata) *Object { return &meta })
}

// All returns every kind.
func All() []*Kind { return slices.Clone(registry) }

// Where returns the kinds that pass a test.
func Where(test func(*Kind) bool) []*Kind {
	return slices.DeleteFunc(All(), func(kind *Kind) bool { return !test(kind) })
}

// Find returns the kind with exactly this group and name, or nil.
func Find(group, name string) *Kind {
	for _, kind := range registry {
		if kind.Name == name && kind.Group == group {
			return kind
		}
	}
	return nil
}

// String returns the kind's name, with its group only if it is Qualified.
func (k *Kind) String() string {
	if k.Qualified {
		return k.Name + "." + k.Group
	}
	return k.Name
}

// forKubectl adds the group to a name of the kind, where kubectl could take that for another's.
func (k *Kind) forKubectl(name string) string {
	if k.Qualified || k.Configured {
		name += "." + k.Group
	}
	return strings.ToLower(name)
}

// MarshalText gives a kind its name in JSON.
func (k *Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// GroupKind returns the group and the name.
func (k *Kind) GroupKind() schema.GroupKind { return schema.GroupKind{Group: k.Group, Kind: k.Name} }

// Resource returns the resource in its preferred version.
func (k *Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Versions[0], Resource: k.Plural}
}

// APIVersion returns the group with its preferred version.
func (k *Kind) APIVersion() string { return k.Resource().GroupVersion().String() }

// CRD names the definition of a kind that is not built in.
func (k *Kind) CRD() Ref { return CRDKind.Ref("", k.Resource().GroupResource().String()) }

// Ref names an object of the kind.
func (k *Kind) Ref(namespace, name string) Ref { return Ref{Kind: k, Namespace: namespace, Name: name} }

// New returns an empty object.
func (k *Kind) New() APIObject { return empty(k.object) }

// NewList returns an empty list.
func (k *Kind) NewList() runtime.Object { return empty(k.list) }

// empty takes a pointer. A deep copy would do too, but that of a custom object goes through JSON.
func empty[T runtime.Object](like T) T {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(T)
}

// Summarize reduces an object, of the type that New returns, to its node. The node may keep parts of the object.
func (k *Kind) Summarize(object APIObject) Node { return k.summarize(k.Meta(object), object) }
