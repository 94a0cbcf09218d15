package kinds

import corev1 "k8s.io/api/core/v1"

// NamespaceKind is the Namespace, which gives its objects a mode and takes them along when it goes.
var NamespaceKind = &Kind{
	Name: "Namespace", Plural: "namespaces", Versions: []string{"v1"},
	ClusterScoped: true, BuiltIn: true, Cached: true, Guard: Guard{OnDelete: always},
}

// Namespace summarizes a Namespace.
type Namespace struct {
	Object

	// Labels are what a Gateway's listeners may select on.
	Labels Labels
}

func init() {
	register(NamespaceKind, &corev1.Namespace{}, &corev1.NamespaceList{}, func(meta Object, namespace *corev1.Namespace) *Namespace {
		// The API server sets the label with the name, which a manifest lacks.
		return &Namespace{meta, LabelsOf(namespace.Labels).with(corev1.LabelMetadataName, meta.Name)}
	})
}
