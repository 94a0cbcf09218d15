package check

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/text"
)

// Reasons for a finding about a delete.
const (
	reasonStillInUse   = "StillInUse"
	reasonPickerNeeded = "PickerNeeded"
	reasonGrantNeeded  = "GrantNeeded"
)

// teardown is the deletion of all that some manifests name.
type teardown struct {
	report

	before  *plugin.View
	after   *graph.Overlay
	effects graph.Effects
	// order is each object's first place in the manifests.
	order map[kinds.Ref]int
}

// RunDelete says what would break if all the objects in the manifests were deleted together.
func RunDelete(ctx context.Context, cluster *plugin.Cluster, terminal output.Terminal, manifests plugin.Manifests) error {
	in, err := manifests.Read(terminal.In, kinds.All())
	if err != nil {
		return err
	}
	checked := slices.DeleteFunc(slices.Clone(in.Entries), func(entry plugin.Entry) bool { return !inScope(entry.Kind) })
	var t *teardown
	if _, err := cluster.Inspect(ctx, func(view *plugin.View) error {
		t = tearDown(view, checked)
		t.addUninstall(checked)
		t.addCutsByTheRest(in.Entries)
		return manifests.CheckNamespace(view, checked)
	}); err != nil {
		return err
	}
	t.Objects, t.Checked, t.Notes = in.Total, len(checked), append(in.Notes, t.Notes...)
	return t.finish(terminal)
}

func tearDown(view *plugin.View, entries []plugin.Entry) *teardown {
	t := &teardown{report: report{Findings: []finding{}}, before: view, after: graph.Over(view), order: map[kinds.Ref]int{}}
	for i, entry := range slices.Backward(entries) {
		t.order[entry.Ref] = i
		t.after.Remove(entry.Ref)
	}
	t.effects = graph.Impact(t.after)
	for i, entry := range entries {
		switch {
		case t.order[entry.Ref] != i: // It is listed twice.
		case entry.Ref == kinds.PoolKind.CRD():
			t.checkCRD(entry)
		case entry.Kind == kinds.NamespaceKind:
			for _, ref := range slices.DeleteFunc(t.managed(entry.Name), t.lists) {
				t.checkTarget(entry, ref)
			}
		case entry.Kind == kinds.GrantKind:
			t.checkGrant(entry)
		case entry.Kind.Finalized:
			t.checkTarget(entry, entry.Ref)
		}
	}
	return t
}

// addUninstall adds what breaks only if the objects that Helm keeps stay.
// Which tool will do the deleting is not known, so both outcomes must be clean.
func (t *teardown) addUninstall(entries []plugin.Entry) {
	kept := slices.DeleteFunc(slices.Clone(entries), func(entry plugin.Entry) bool { return !entry.Kept })
	if len(kept) == 0 {
		return
	}
	uninstall := tearDown(t.before, slices.DeleteFunc(slices.Clone(entries), func(entry plugin.Entry) bool { return entry.Kept }))
	t.Unreadable.Add(uninstall.Unreadable...)
	added := slices.DeleteFunc(uninstall.Findings, func(f finding) bool {
		return slices.ContainsFunc(t.Findings, func(known finding) bool { return known.Object == f.Object && known.Reason == f.Reason })
	})
	if len(added) > 0 {
		t.Findings = append(t.Findings, added...)
		t.notef("helm uninstall leaves %s behind, because of %s: keep.", text.Join(text.Describe(kept)), plugin.HelmResourcePolicy)
	}
}

// addCutsByTheRest corrects what is said of a delete that is stopped, since every tool goes on to delete the rest of its input.
func (t *teardown) addCutsByTheRest(entries []plugin.Entry) {
	stopped := sets.New[kinds.Ref]()
	for _, f := range t.Findings {
		if f.Delete != nil && f.Delete.Outcome != policy.Allow {
			stopped.Insert(f.Object)
		}
	}
	if len(stopped) == 0 {
		return
	}
	rest := graph.Over(t.before)
	for _, entry := range entries {
		live, _ := t.before.Get(entry.Ref)
		if live == nil || stopped.Has(entry.Ref) {
			continue
		}
		// The pools and Services that stay are among the stopped, and routes are taken to go. A guard may refuse any other delete.
		goes := entry.Kind.Finalized || entry.Kind.Referrer != nil
		if goes || t.before.Over(rest).PredictChange(policy.Delete, live, nil).Outcome != policy.Refuse {
			rest.Remove(entry.Ref)
		}
	}
	cuts := slices.DeleteFunc(graph.Impact(rest).Introduced, func(cut graph.Effect) bool { return !cut.Held })
	for _, f := range t.Findings {
		entrances := graph.WithoutUsers(t.before, kinds.Object{Ref: f.Object}).Entrances()
		if at := slices.IndexFunc(cuts, func(cut graph.Effect) bool { return slices.Contains(entrances, cut.Pool) }); at >= 0 && f.Delete != nil {
			*f.Delete = f.Delete.Despite(cuts[at].Problem)
		}
	}
}

func (t *teardown) lists(ref kinds.Ref) bool {
	_, listed := t.order[ref]
	return listed
}

// find returns an object as it is in the cluster, or reports why it cannot.
func (t *teardown) find(ref kinds.Ref) kinds.Node {
	node, err := t.before.Get(ref)
	if t.Unreadable.AddError(ref.Kind, ref.Namespace, err); node == nil && err == nil {
		t.notef("%s is not in the cluster.", ref)
	}
	return node
}

func (t *teardown) managed(namespace string) []kinds.Ref {
	targets, err := plugin.Managed(t.before, namespace)
	t.Unreadable.AddError(kinds.PoolKind, namespace, err)
	return targets
}

// remainingUsers returns who uses a target now, but for the routes that go too.
func (t *teardown) remainingUsers(target kinds.Object) graph.Usage {
	u := plugin.UsersIn(t.before, target)
	t.Unreadable.Add(plugin.GapsOf(slices.Concat(u.Gaps, u.Skipped)...)...)
	u.Routes = slices.DeleteFunc(u.Routes, func(route graph.User) bool { return t.after.Removes(route.Ref) })
	return u
}

func (t *teardown) add(entry plugin.Entry, about kinds.Ref, f finding) {
	f.Position, f.Object = entry.Source.Position, about
	t.Findings = append(t.Findings, f)
}

func (t *teardown) checkTarget(entry plugin.Entry, ref kinds.Ref) {
	target := t.find(ref)
	if target == nil {
		return
	}
	switch u, stranded := t.remainingUsers(*target.Meta()), t.poolsThatLose(ref); {
	case u.InUse():
		f := finding{Reason: reasonStillInUse, Problem: stillUsed(u), Routes: plugin.RoutesOf(u), Fix: "See: kubectl poolwarden why " + ref.Arguments()}
		f.Delete = new(t.predict(entry, u))
		t.add(entry, ref, f)
	case len(stranded) > 0:
		t.add(entry, ref, finding{
			Reason: reasonPickerNeeded, Problem: "It is the picker of " + text.Join(stranded) + ", which would stay.",
			Fix: "Delete those pools too, or give them another picker.",
		})
	case entry.Kind != kinds.NamespaceKind:
		t.checkOrder(graph.Users(t.before, u.Target))
	}
}

// predict says what becomes of a target, which an entry deletes by its name or with its namespace.
func (t *teardown) predict(entry plugin.Entry, u graph.Usage) plugin.Deletion {
	if entry.Kind != kinds.NamespaceKind {
		return t.before.Predict(u)
	}
	if namespace, _ := t.before.Get(entry.Ref); namespace != nil {
		if guarded := t.before.PredictChange(policy.Delete, namespace, nil); guarded.Outcome == policy.Refuse {
			return guarded
		}
	}
	// In a terminating namespace pins and exports lapse.
	u.Namespace.DeletedAt, u.Pinned, u.Exported = new(metav1.Now()), nil, nil
	return t.before.Predict(u)
}

// poolsThatLose names the pools that stay, and would be left without this picker.
func (t *teardown) poolsThatLose(picker kinds.Ref) (pools []string) {
	for _, effect := range t.effects.Introduced {
		if effect.Route == nil && effect.Link == graph.PickerServiceLink && effect.Object == picker && !graph.Meta(t.after, effect.Pool).Terminating() {
			pools = append(pools, effect.Pool.String())
		}
	}
	return pools
}

func stillUsed(u graph.Usage) string {
	users := text.Describe(plugin.ClaimsOf(u))
	if len(u.Routes) == 0 {
		return "It would still be used by " + text.Join(users) + "."
	}
	return "It would still be used by " + text.Join(append([]string{text.Count(len(u.Routes), "route")}, users...)) + ":"
}

// checkOrder notes a delete that is refused only because its routes come later in the manifests.
func (t *teardown) checkOrder(u graph.Usage) {
	place := t.order[u.Target.Ref]
	u.Routes = slices.DeleteFunc(u.Routes, func(route graph.User) bool { return t.lists(route.Ref) && t.order[route.Ref] < place })
	if u.InUse() && t.before.Predict(u).Outcome == policy.Refuse {
		t.notef("%s comes before %s, and its delete is refused until then: delete routes first.", u.Target, text.Join(text.Describe(u.Routes)))
	}
}

// checkGrant finds the routes that would lose their permission for a pool or a picker that stays.
func (t *teardown) checkGrant(entry plugin.Entry) {
	grant, _ := t.find(entry.Ref).(*kinds.Grant)
	if grant == nil {
		return
	}
	left, _ := graph.List[*kinds.Grant](t.after, kinds.GrantKind, entry.Namespace)
	for _, ref := range t.managed(entry.Namespace) {
		if t.after.Removes(ref) || !grant.Covers(ref) {
			continue
		}
		var cut []plugin.User
		for _, route := range t.remainingUsers(kinds.Object{Ref: ref}).Routes {
			_, named := route.Backend(ref)
			_, before := kinds.Permitted(route.Ref, ref, []*kinds.Grant{grant})
			if _, after := kinds.Permitted(route.Ref, ref, left); named && before && !after {
				cut = append(cut, plugin.User{Ref: route.Ref})
			}
		}
		if len(cut) > 0 {
			t.add(entry, entry.Ref, finding{
				Reason: reasonGrantNeeded, Routes: cut, Problem: fmt.Sprintf("%s would lose access to %s:", text.Count(len(cut), "route"), ref),
				Fix: "Remove or retarget them first: only the mode strict protects grants.",
			})
		}
	}
}

func (t *teardown) checkCRD(entry plugin.Entry) {
	inUse := slices.DeleteFunc(t.managed(metav1.NamespaceAll), func(ref kinds.Ref) bool {
		return ref.Kind != kinds.PoolKind || !t.remainingUsers(graph.Meta(t.before, ref)).InUse()
	})
	if len(inUse) > 0 {
		t.add(entry, entry.Ref, finding{
			Reason: reasonStillInUse, Problem: "Every pool goes with it, and these would still be in use: " + text.Join(text.Describe(inUse)) + ".",
			Fix: "See: kubectl poolwarden status -A",
		})
	}
}
