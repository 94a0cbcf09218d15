package kinds

// CRDKind is the CustomResourceDefinition. Its schema is large, and never read.
var CRDKind = &Kind{
	Group: "apiextensions.k8s.io", Name: "CustomResourceDefinition", Plural: "customresourcedefinitions", Versions: []string{"v1"},
	ClusterScoped: true, BuiltIn: true, Cached: true,
}

func init() { registerMetadata(CRDKind) }
