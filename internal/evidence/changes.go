package evidence

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

// OnChange is kube.Store.OnChange for a kind.
func (c *Cache) OnChange(kind *kinds.Kind, handle func(before, after kinds.Node)) {
	c.stores[kind].OnChange(handle)
}

// OnLaterChange is kube.Store.OnLaterChange for a kind.
func (c *Cache) OnLaterChange(kind *kinds.Kind, handle func(before, after kinds.Node)) {
	c.stores[kind].OnLaterChange(handle)
}

// OnPathChange calls notify for each pool on whose paths an object of one of the kinds changes.
// It says nothing of what is there at first, so the caller must wait for those kinds to sync, and then look at every pool.
func (c *Cache) OnPathChange(notify func(kinds.Ref), of ...*kinds.Kind) {
	for _, kind := range of {
		c.OnLaterChange(kind, func(before, after kinds.Node) {
			for _, node := range present(before, after) {
				for _, pool := range graph.PoolsBehind(c, node) {
					notify(pool)
				}
			}
		})
	}
}

// OnUsageChange calls notify for each pool and picker Service that changes, or
// whose usage may have. Unrelated objects and the status of routes cause no call.
func (c *Cache) OnUsageChange(notify func(kinds.Ref)) {
	for _, kind := range kindsThatUsersReads() {
		c.OnChange(kind, func(before, after kinds.Node) {
			if !sameUse(before, after) {
				for _, node := range present(before, after) {
					c.notifyAbout(node, notify)
				}
			}
		})
		c.stores[kind].OnAccessChange(func() {
			for _, pool := range slices.Concat(c.List(graph.Source{Kind: kinds.PoolKind}), c.List(graph.Source{Kind: kinds.OldPoolKind})) {
				c.notifyAbout(pool, notify)
			}
		})
	}
}

// OnAccessChange calls handle when any kind stops or starts being readable.
func (c *Cache) OnAccessChange(handle func()) {
	for _, store := range c.stores {
		store.OnAccessChange(handle)
	}
}

// usageKinds are the kinds that make an object used.
func usageKinds() []*kinds.Kind { return append(kinds.Referrers(), kinds.GrantKind) }

func kindsThatUsersReads() []*kinds.Kind {
	return append(slices.Concat(usageKinds(), kinds.Pools()), kinds.ServiceKind, kinds.NamespaceKind, kinds.CRDKind)
}

// notifyAbout passes over a target that is not cached yet, because its own arrival is still to come.
func (c *Cache) notifyAbout(node kinds.Node, notify func(kinds.Ref)) {
	var targets []kinds.Ref
	switch node := node.(type) {
	case *kinds.Pool:
		if node.Kind.Finalized {
			notify(node.Ref)
		}
		if picker, ok := node.PickerService(); ok {
			notify(picker)
		}
	case *kinds.Service:
		if node.HasFinalizer() || node.Role == v1alpha1.RolePicker || len(node.Conditions) > 0 || len(graph.PoolsOf(c, node.Ref)) > 0 {
			notify(node.Ref)
		}
	case *kinds.Route:
		for _, backend := range node.Backends {
			targets = append(targets, backend.Ref)
		}
	case *kinds.Grant:
		// A grant may be about a picker Service, which is notified with its pools.
		targets = graph.PoolsIn(c, node.Namespace)
	case *kinds.Namespace:
		targets = graph.PoolsIn(c, node.Name)
	default:
		targets = graph.PoolsBehind(c, node)
	}
	for _, ref := range targets {
		if target, _ := c.Get(ref); target != nil {
			c.notifyAbout(target, notify)
		}
	}
}

// sameUse recognizes the changes that cannot matter to usage.
func sameUse(before, after kinds.Node) bool {
	if kind := cmp.Or(before, after).Meta().Kind; kind.ClusterScoped {
		var a, b kinds.Object
		if before != nil {
			a = *before.Meta()
		}
		if after != nil {
			b = *after.Meta()
		}
		return a.Terminating() == b.Terminating() && ptr.Equal(a.Protection, b.Protection)
	}
	a, _ := before.(*kinds.Route)
	b, _ := after.(*kinds.Route)
	return a != nil && b != nil && a.Terminating() == b.Terminating() && a.SoleOwner == b.SoleOwner && slices.Equal(a.Edges(), b.Edges()) &&
		slices.EqualFunc(a.Backends, b.Backends, func(x, y kinds.Backend) bool { return x.ZeroWeight == y.ZeroWeight })
}

func present(nodes ...kinds.Node) []kinds.Node {
	return slices.DeleteFunc(nodes, func(node kinds.Node) bool { return node == nil })
}
