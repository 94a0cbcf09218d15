package kinds

import corev1 "k8s.io/api/core/v1"

// NamespaceKind is the Namespace, which gives its objects a mode and takes them along when it goes.
var NamespaceKind = &Kind{Name: "Namespace", Plural: "namespaces", Versions: []string{"v1"}, ClusterScoped: true, BuiltIn: true, Cached: true}

func init() {
	register(NamespaceKind, &corev1.Namespace{}, &corev1.NamespaceList{}, func(meta Object, _ *corev1.Namespace) *Object { return &meta })
}
