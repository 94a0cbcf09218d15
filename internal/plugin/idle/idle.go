// Package idle finds pools and model servers that no route sends a request, and the accelerators that they hold.
package idle

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Why something is idle.
const (
	reasonNoUser     = "NoUser"
	reasonZeroWeight = "ZeroWeight"
	reasonNoPool     = "NoPool"
)

type report struct {
	Items []item `json:"items"`
	// Total counts a server once, however many idle pools select it.
	Total accelerators `json:"total,omitempty"`
	// Unreadable is what could hide an idle pool, or its accelerators.
	Unreadable plugin.Gaps `json:"unreadable,omitempty"`

	allNamespaces bool
	skipped       plugin.Gaps
}

type item struct {
	kinds.Ref

	Reason string `json:"reason"`
	// Since is when the operator saw the last user go. Nothing records when a weight became 0.
	Since *metav1.Time `json:"since,omitempty"`
	// Servers leaves out those that a pool in use selects too, and Accelerators are what the others hold.
	Servers      []kinds.Ref  `json:"servers,omitempty"`
	Accelerators accelerators `json:"accelerators,omitempty"`
}

// Run lists what is idle in a namespace, or in all if it is empty.
func Run(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, namespace string) error {
	in, err := readInventory(ctx, cluster, namespace)
	if err != nil {
		return err
	}
	var r *report
	gaps, err := cluster.Inspect(ctx, func(view *plugin.View) (err error) {
		r, err = find(view, in, namespace)
		return err
	})
	if err != nil {
		return err
	}
	// The Pods of a workload that cannot be read pass for bare ones, which are not listed.
	for _, gap := range gaps {
		if gap.Kind.Guard.Scalable && gap.Decisive() {
			r.Unreadable.Add(gap)
		} else if gap.Kind.Guard.Scalable || gap.Kind == kinds.OldPoolKind {
			r.skipped.Add(gap)
		}
	}
	if err := terminal.Print(r); err != nil {
		return err
	}
	for _, gap := range slices.Concat(r.Unreadable, r.skipped) {
		terminal.Notef("Warning: %s", gap)
	}
	return r.Unreadable.Err()
}

func find(view *plugin.View, in inventory, namespace string) (*report, error) {
	r := &report{Items: []item{}, Unreadable: slices.Clone(in.gaps), allNamespaces: namespace == metav1.NamespaceAll}
	pools, err := plugin.EveryPool(view, namespace)
	namespaces := sets.New[string]()
	for ref := range in.pods {
		namespaces.Insert(ref.Namespace)
	}
	// The workers of a group hold accelerators too, although a pool may select only their leader.
	whole := map[kinds.Ref]graph.Server{}
	for name := range namespaces {
		for _, server := range view.Survey().Workloads(name) {
			whole[server.Ref] = server
		}
	}
	selected, busy := sets.New[kinds.Ref](), sets.New[kinds.Ref]()
	for _, pool := range pools {
		var servers []kinds.Ref
		for _, server := range view.Survey().Servers(pool.Namespace, pool.Selector) {
			servers = append(servers, server.Ref)
		}
		selected.Insert(servers...)
		u := view.Users(pool.Object)
		r.skipped.Add(plugin.GapsOf(u.Skipped...)...)
		if !u.Idle() {
			busy.Insert(servers...)
		} else if pool.Kind == kinds.PoolKind {
			r.Items = append(r.Items, idlePool(view, u, servers))
		}
		if !u.InUse() {
			r.Unreadable.Add(plugin.GapsOf(u.Gaps...)...)
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(whole), kinds.Compare) {
		// A bare Pod or a Job's is more likely to train a model than to serve one.
		if server := whole[ref]; !selected.Has(ref) && ref.Kind != kinds.PodKind && len(in.held(server)) > 0 && len(graph.PoolsBehind(view, server.Workload)) == 0 {
			r.Items = append(r.Items, item{Ref: ref, Reason: reasonNoPool, Servers: []kinds.Ref{ref}})
		}
	}
	r.addAccelerators(in, whole, busy)
	return r, err
}

func idlePool(g graph.Graph, u plugin.Usage, servers []kinds.Ref) item {
	if u.InUse() {
		return item{Ref: u.Target.Ref, Reason: reasonZeroWeight, Servers: servers}
	}
	found := item{Ref: u.Target.Ref, Reason: reasonNoUser, Servers: servers}
	if inUse := meta.FindStatusCondition(graph.Record(g, u.Target).Conditions, v1alpha1.ConditionInUse); inUse != nil && inUse.Status == metav1.ConditionFalse {
		found.Since = &inUse.LastTransitionTime
	}
	return found
}

func (r *report) addAccelerators(in inventory, whole map[kinds.Ref]graph.Server, busy sets.Set[kinds.Ref]) {
	all := map[kinds.Ref]graph.Server{}
	for i := range r.Items {
		found, own := &r.Items[i], map[kinds.Ref]graph.Server{}
		found.Servers = slices.DeleteFunc(found.Servers, busy.Has)
		for _, ref := range found.Servers {
			if server, runs := whole[ref]; runs {
				own[ref], all[ref] = server, server
			}
		}
		found.Accelerators = in.held(slices.Collect(maps.Values(own))...)
	}
	r.Total = in.held(slices.Collect(maps.Values(all))...)
}

func (r *report) WriteText(p *output.Page) {
	if len(r.Items) == 0 {
		p.Linef("Nothing was found to be idle.")
		return
	}
	rows := [][]string{{"NAMESPACE", "NAME", "REASON", "SINCE", "ACCELERATORS", "SERVERS"}}
	for _, found := range r.Items {
		var since string
		if found.Since != nil {
			since = output.Age(found.Since.Time)
		}
		var servers []string
		for _, server := range found.Servers {
			servers = append(servers, plugin.ShortName(server, found.Namespace))
		}
		rows = append(rows, []string{found.Namespace, plugin.ShortName(found.Ref, found.Namespace), found.Reason, since, found.Accelerators.String(), text.Join(servers)})
	}
	p.Table(rows, r.allNamespaces)
	p.Linef("")
	p.Linef("Accelerators held: %s.", cmp.Or(r.Total.String(), "none"))
	p.Linef("Clients may reach a pool or a server without a route, so look at its traffic before you retire it.")
	p.Linef("For the commands that retire a pool: kubectl poolwarden why inferencepool/NAME")
}
