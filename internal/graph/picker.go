package graph

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// pickerLinks judges a pool's picker, from its Service down to its rights.
func (w walker) pickerLinks(pool *kinds.Pool) []Link {
	if pool.Picker == nil {
		return nil
	}
	service, unresolved := Picker(w.graph, pool), UnresolvedPicker(w.graph, pool)
	var links, behind []Link
	var pickers []Server
	if service != nil || unresolved != nil {
		links = []Link{{Name: PickerServiceLink, Problem: unresolved}}
	}
	if service != nil && !service.ExternalName {
		selection := w.workloadsIn(pool.Namespace).selection(PickerLink, service.Ref, service.Selector, service.Observed)
		pickers = selection.servers
		behind = slices.Concat(w.needsOf(pickers, pool), selection.readiness(), []Link{heldServiceLink(service)})
		if instances := running(pickers); len(instances) > 0 {
			behind = append(behind, declaredPortLink(PickerPortLink, service.Ref, service.TargetOf(pool.Picker.Port), instances))
		}
	}
	behind = append([]Link{heldPoolLink(pool, pickers)}, behind...)
	for _, link := range behind {
		// A gateway sends the requests of a pool that fails open to some model server, even with no picker to ask.
		if link.Problem != nil && pool.FailsOpen() {
			link.Problem.Suspicion = true
		}
	}
	return append(links, behind...)
}

func heldPoolLink(pool *kinds.Pool, pickers []Server) Link {
	stops := func(picker Server) bool { return picker.Flags == nil || !picker.Flags.OutlivesDelete }
	if !pool.Terminating() || (len(pickers) > 0 && !slices.ContainsFunc(pickers, stops)) {
		return Link{Name: HeldPoolLink}
	}
	return Link{Name: HeldPoolLink, Problem: newProblem(v1alpha1.ReasonPoolTerminating, pool.Ref,
		fmt.Sprintf("%s is being deleted, and most pickers stop serving such a pool.", pool.Ref), undoDelete(pool.Ref))}
}

// heldServiceLink is only a suspicion while the Service keeps its endpoints, which it does after a background delete.
func heldServiceLink(service *kinds.Service) Link {
	if !service.Terminating() {
		return Link{Name: HeldServiceLink}
	}
	problem := newProblem(v1alpha1.ReasonPickerTerminating, service.Ref, fmt.Sprintf("The picker %s is being deleted.", service.Ref), undoDelete(service.Ref))
	problem.Suspicion = service.Observed == nil || service.Observed.Total > 0
	return Link{Name: HeldServiceLink, Problem: problem}
}

// needsOf judges what each picker needs in order to run and to follow the pool.
func (w walker) needsOf(pickers []Server, pool *kinds.Pool) []Link {
	var links []Link
	add := func(link Link, known bool) {
		// Of several pickers that share a link, one with a problem speaks for it.
		if at := slices.IndexFunc(links, link.same); known && at < 0 {
			links = append(links, link)
		} else if known && link.Problem != nil {
			links[at] = link
		}
	}
	for _, picker := range pickers {
		// One that is scaled to 0 beside another is a spare, whose needs break nothing.
		if picker.Replicas == 0 && len(running(pickers)) > 0 {
			continue
		}
		followed := followedBy(w.graph, picker.Workload, pool)
		add(flagsLink(picker.Workload, followed), true)
		add(dependencyLink(w.graph, AccountLink, picker.Workload, kinds.ServiceAccountKind.Ref(picker.Namespace, picker.Account)))
		for _, name := range picker.ConfigMaps {
			add(dependencyLink(w.graph, ConfigMapLink, picker.Workload, kinds.ConfigMapKind.Ref(picker.Namespace, name)))
		}
		add(accessLink(w.graph, picker.Workload, followed))
	}
	return links
}

// followedBy returns the pool through which a picker learns a pool's Pods. KServe writes
// a pool in each group, with one name and one selector, and their picker follows only one.
func followedBy(g Graph, picker *kinds.Workload, pool *kinds.Pool) *kinds.Pool {
	group := cmp.Or(ptr.Deref(picker.Flags, kinds.PickerFlags{}).Group, kinds.PoolKind.Group)
	if kind := kinds.Find(group, pool.Kind.Name); kind != pool.Kind && slices.Contains(kinds.Pools(), kind) {
		if twin := Get[*kinds.Pool](g, kind.Ref(pool.Namespace, pool.Name)); twin != nil && twin.Selector == pool.Selector {
			return twin
		}
	}
	return pool
}

func flagsLink(picker *kinds.Workload, pool *kinds.Pool) Link {
	flags := ptr.Deref(picker.Flags, kinds.PickerFlags{})
	for _, flag := range []struct{ name, given, right string }{
		{"--pool-name", flags.Name, pool.Name}, {"--pool-namespace", flags.Namespace, pool.Namespace}, {"--pool-group", flags.Group, pool.Kind.Group},
	} {
		if flag.given != "" && flag.given != flag.right {
			return Link{Name: PickerFlagsLink, Problem: newProblem(v1alpha1.ReasonPickerServesOtherPool, picker.Ref,
				fmt.Sprintf("The picker %s runs with %s=%s, so it does not serve %s.", picker.Ref, flag.name, flag.given, pool.Ref),
				fmt.Sprintf("Give the pool a picker that runs with %s=%s.", flag.name, flag.right))}
		}
	}
	return Link{Name: PickerFlagsLink}
}

func dependencyLink(g Graph, name LinkName, picker *kinds.Workload, dependency kinds.Ref) (_ Link, known bool) {
	link := Link{Name: name, Key: dependency.Name, HeldBy: picker.Ref}
	node, err := g.Get(dependency)
	if node == nil {
		link.Problem = newProblem(v1alpha1.ReasonPickerDependencyMissing, dependency,
			fmt.Sprintf("%s does not exist, and the picker %s needs it.", dependency, picker.Ref), createOrCheck(dependency)).absent()
		// Kubernetes creates the default account again, but the running Pods' tokens are tied to the old one.
		link.Problem.OnlyAsChange = name == AccountLink && picker.Account == "default"
	}
	return link, err == nil
}

// accessLink is the picker's right to follow its pool, and the pool's Pods or EndpointSlices.
func accessLink(g Graph, picker *kinds.Workload, pool *kinds.Pool) (_ Link, known bool) {
	roles, known := rolesOf(g, pool.Namespace, picker.Account)
	follows := func(object kinds.Ref) bool {
		allowed := func(verb string) bool {
			return slices.ContainsFunc(roles, func(role *kinds.Role) bool { return role.Allows(verb, object) })
		}
		return allowed("list") && allowed("watch")
	}
	link := Link{Name: AccessLink, Key: picker.Account, HeldBy: picker.Ref}
	lacking := kinds.PodKind
	if !follows(pool.Ref) {
		lacking = pool.Kind
	} else if follows(kinds.PodKind.Ref("", "")) || follows(kinds.EndpointSliceKind.Ref("", "")) {
		return link, true
	}
	account := kinds.ServiceAccountKind.Ref(pool.Namespace, picker.Account)
	link.Problem = newProblem(v1alpha1.ReasonPickerLacksAccess, account,
		fmt.Sprintf("No role lets %s, which the picker %s runs as, list and watch %s.", account, picker.Ref, lacking.Plural),
		fmt.Sprintf("Bind it to a Role that allows get, list and watch on %s and pods.", pool.Kind.Plural)).absent()
	// A picker with no account or no pool flags of its own may learn about the pool in some other way.
	link.Problem.OnlyAsChange = picker.Account == "default" || picker.Flags == nil
	return link, known
}

// rolesOf returns the roles that a ServiceAccount has in its namespace, and whether those are all.
func rolesOf(g Graph, namespace, account string) (roles []*kinds.Role, complete bool) {
	complete = true
	for _, source := range []Source{{kinds.RoleBindingKind, namespace}, {Kind: kinds.ClusterRoleBindingKind}} {
		complete = g.Need(source) == nil && complete
		for _, node := range g.List(source) {
			if binding := node.(*kinds.Binding); binding.Binds(namespace, account) {
				role, err := g.Get(binding.BoundRole)
				if complete = complete && err == nil; role != nil {
					roles = append(roles, role.(*kinds.Role))
				}
			}
		}
	}
	return roles, complete
}
