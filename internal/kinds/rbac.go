package kinds

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// The kinds that give a picker its rights. The operator reads them only to judge a change to one of them.
var (
	RoleKind               = rbacKind("Role", "rules", false)
	ClusterRoleKind        = rbacKind("ClusterRole", "rules", true)
	RoleBindingKind        = rbacKind("RoleBinding", "subjects", false)
	ClusterRoleBindingKind = rbacKind("ClusterRoleBinding", "subjects", true)
)

func rbacKind(name, field string, clusterScoped bool) *Kind {
	return &Kind{
		Group: rbacv1.GroupName, Name: name, Plural: strings.ToLower(name) + "s", Versions: []string{"v1"}, BuiltIn: true, ClusterScoped: clusterScoped,
		Guard: Guard{OnDelete: always, OnEdit: "oldObject.?" + field + " != object.?" + field, InheritsMode: true},
	}
}

func init() {
	register(RoleKind, &rbacv1.Role{}, &rbacv1.RoleList{}, func(meta Object, role *rbacv1.Role) *Role { return roleOf(meta, role.Rules) })
	register(ClusterRoleKind, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleList{}, func(meta Object, role *rbacv1.ClusterRole) *Role { return roleOf(meta, role.Rules) })
	register(RoleBindingKind, &rbacv1.RoleBinding{}, &rbacv1.RoleBindingList{}, func(meta Object, b *rbacv1.RoleBinding) *Binding {
		return bindingOf(meta, b.RoleRef, b.Subjects)
	})
	register(ClusterRoleBindingKind, &rbacv1.ClusterRoleBinding{}, &rbacv1.ClusterRoleBindingList{}, func(meta Object, b *rbacv1.ClusterRoleBinding) *Binding {
		return bindingOf(meta, b.RoleRef, b.Subjects)
	})
	all := []*Kind{RoleKind, ClusterRoleKind, RoleBindingKind, ClusterRoleBindingKind}
	for _, kind := range all {
		kind.Guard.Reads = all
	}
}

// Role summarizes a Role or a ClusterRole.
type Role struct {
	Object

	// Rules are only those that a picker could need.
	Rules []rbacv1.PolicyRule
}

func roleOf(meta Object, rules []rbacv1.PolicyRule) *Role {
	return &Role{Object: meta, Rules: slices.DeleteFunc(slices.Clone(rules), func(rule rbacv1.PolicyRule) bool {
		return !slices.ContainsFunc([]*Kind{PoolKind, PodKind, EndpointSliceKind}, func(kind *Kind) bool { return covers(rule.Resources, kind.Plural) }) ||
			(!covers(rule.Verbs, "list") && !covers(rule.Verbs, "watch"))
	})}
}

// Allows reports whether the role allows a verb on an object, or on all of the kind if the name is empty.
func (r *Role) Allows(verb string, object Ref) bool {
	return slices.ContainsFunc(r.Rules, func(rule rbacv1.PolicyRule) bool {
		return covers(rule.Verbs, verb) && covers(rule.APIGroups, object.Kind.Group) && covers(rule.Resources, object.Kind.Plural) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, object.Name))
	})
}

func covers(values []string, value string) bool {
	return slices.Contains(values, value) || slices.Contains(values, "*")
}

// Binding summarizes a RoleBinding or a ClusterRoleBinding.
type Binding struct {
	Object

	BoundRole Ref
	Subjects  []rbacv1.Subject
}

func bindingOf(meta Object, role rbacv1.RoleRef, subjects []rbacv1.Subject) *Binding {
	if role.Kind == ClusterRoleKind.Name {
		return &Binding{meta, ClusterRoleKind.Ref("", role.Name), subjects}
	}
	return &Binding{meta, RoleKind.Ref(meta.Namespace, role.Name), subjects}
}

// Binds reports whether a ServiceAccount is among the subjects: as such, as a user, or through a group.
func (b *Binding) Binds(namespace, account string) bool {
	return slices.ContainsFunc(b.Subjects, func(subject rbacv1.Subject) bool {
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			return subject.Name == account && cmp.Or(subject.Namespace, b.Namespace) == namespace
		case rbacv1.UserKind:
			return subject.Name == "system:serviceaccount:"+namespace+":"+account
		default:
			return slices.Contains([]string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + namespace}, subject.Name)
		}
	})
}
