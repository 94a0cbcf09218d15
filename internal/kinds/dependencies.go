package kinds

// What a picker's Pod needs in order to start. The operator sees one only in the request that deletes it.
var (
	ServiceAccountKind = &Kind{
		Name: "ServiceAccount", Plural: "serviceaccounts", Versions: []string{"v1"},
		BuiltIn: true, Unread: true, Guard: Guard{OnDelete: always, InheritsMode: true},
	}
	ConfigMapKind = &Kind{
		Name: "ConfigMap", Plural: "configmaps", Versions: []string{"v1"},
		BuiltIn: true, Unread: true, Guard: Guard{OnDelete: always, InheritsMode: true},
	}
)

func init() {
	registerMetadata(ServiceAccountKind)
	registerMetadata(ConfigMapKind)
}
