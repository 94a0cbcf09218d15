package plugin

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// Reasons for a finding about a delete.
const (
	reasonStillInUse   = "StillInUse"
	reasonPickerNeeded = "PickerNeeded"
	reasonGrantNeeded  = "GrantNeeded"
)

var poolCRD = refs.Ref{Kind: kindCRD, Name: resource.Pools.Name()}

// teardown is the deletion of all that some manifests name.
type teardown struct {
	*picture

	entries []entry
	// order is each entry's place in the manifests.
	order  map[refs.Ref]int
	report checkReport
}

// CheckDelete says what would break if all the objects in the manifests were deleted together.
func CheckDelete(ctx context.Context, cluster *Cluster, terminal Terminal, manifests Manifests) error {
	entries, total, err := manifests.read(terminal.In)
	if err != nil {
		return err
	}
	t := newTeardown(newPicture(cluster), entries)
	if err := t.loadAffected(ctx); err != nil {
		return err
	}
	if !manifests.NamespaceChosen && t.inWrongNamespace() {
		return fmt.Errorf("the manifests name no namespace, and none of their objects is in namespace %s: pass the right one with -n", manifests.Namespace)
	}
	t.check()
	t.checkUninstall()
	t.report.Objects, t.report.Checked = total, len(entries)
	return t.report.finish(terminal)
}

func newTeardown(p *picture, entries []entry) *teardown {
	t := &teardown{picture: p, entries: entries, order: map[refs.Ref]int{}, report: checkReport{Findings: []finding{}}}
	for i, e := range slices.Backward(entries) {
		t.order[e.Ref] = i
	}
	return t
}

func (t *teardown) loadAffected(ctx context.Context) error {
	if t.lists(poolCRD) {
		if _, err := t.loadEverything(ctx); err != nil {
			return err
		}
	}
	namespaces := sets.New[string]()
	for _, e := range t.entries {
		if e.Kind == kindNamespace {
			namespaces.Insert(e.Name)
		}
		namespaces.Insert(e.Namespace)
	}
	return t.loadUsers(ctx, sets.List(namespaces.Delete(metav1.NamespaceAll))...)
}

func (t *teardown) check() {
	for i, e := range t.entries {
		switch {
		case t.order[e.Ref] != i: // listed twice
		case e.Ref == poolCRD:
			t.checkCRD(e)
		case e.Kind == kindNamespace:
			t.checkNamespace(e)
		case e.grant != nil:
			t.checkGrant(e)
		case e.pool != nil, e.service != nil:
			t.checkTarget(e, e.Ref)
		}
	}
}

// checkUninstall adds what breaks only if the objects that Helm keeps stay.
// Which tool will do the deleting is not known, so both outcomes must be clean.
func (t *teardown) checkUninstall() {
	var kept []object
	var deleted []entry
	for _, e := range t.entries {
		if e.kept {
			kept = append(kept, object(e.Ref))
		} else {
			deleted = append(deleted, e)
		}
	}
	if len(kept) == 0 {
		return
	}
	uninstall := newTeardown(t.picture, deleted)
	uninstall.check()
	t.unsure(uninstall.report.Unreadable)
	added := slices.DeleteFunc(uninstall.report.Findings, func(f finding) bool {
		return slices.ContainsFunc(t.report.Findings, func(known finding) bool { return known.Object == f.Object && known.Reason == f.Reason })
	})
	if len(added) > 0 {
		t.report.Findings = append(t.report.Findings, added...)
		t.notef("helm uninstall leaves %s behind, because of %s: keep.", firstFew(describe(kept)), helmResourcePolicy)
	}
}

func (t *teardown) lists(ref refs.Ref) bool {
	_, listed := t.order[ref]
	return listed
}

// takes reports whether the object goes: by name, with its namespace or with its CRD.
func (t *teardown) takes(ref refs.Ref) bool {
	return t.lists(ref) || t.lists(refs.Ref{Kind: kindNamespace, Name: ref.Namespace}) || (ref.Kind == refs.KindPool && t.lists(poolCRD))
}

// absent reports whether a pool, a Service or a grant is known not to be in the cluster.
func (t *teardown) absent(ref refs.Ref) bool {
	_, found := usage.Target(t, ref)
	return !found && t.grant(ref) == nil && len(t.gaps(source{ref.Kind, ref.Namespace})) == 0
}

func (t *teardown) grant(ref refs.Ref) *refs.Grant {
	for _, grant := range t.Grants(ref.Namespace) {
		if grant.Ref == ref {
			return grant
		}
	}
	return nil
}

// inWrongNamespace catches Helm's output, which often names no namespace, being held against the caller's default one.
func (t *teardown) inWrongNamespace() bool {
	missing := false
	for _, e := range t.entries {
		if e.defaulted && e.route == nil {
			if !t.absent(e.Ref) {
				return false
			}
			missing = true
		}
	}
	return missing
}

// remaining returns the usage without the routes that go too.
func (t *teardown) remaining(u policy.Usage) policy.Usage {
	t.unsure(t.hiding(u))
	u.Routes = slices.DeleteFunc(slices.Clone(u.Routes), func(route policy.User) bool { return t.takes(route.Ref) })
	return u
}

func (t *teardown) unsure(gaps []gap) { t.report.Unreadable = append(t.report.Unreadable, gaps...) }

func (t *teardown) notef(format string, args ...any) {
	t.report.Notes = append(t.report.Notes, fmt.Sprintf(format, args...))
}

// unseen reports an object that is not in the picture.
func (t *teardown) unseen(ref refs.Ref) {
	if t.absent(ref) {
		t.notef("%s is not in the cluster.", ref)
	}
	t.unsure(t.gaps(source{ref.Kind, ref.Namespace}))
}

func (t *teardown) add(e entry, about refs.Ref, f finding) {
	f.Position, f.Object = e.position, object(about)
	t.report.Findings = append(t.report.Findings, f)
}

func (t *teardown) checkNamespace(e entry) {
	t.unsure(t.gaps(source{refs.KindPool, e.Name}))
	for _, ref := range t.managed(e.Name) {
		if !t.lists(ref) {
			t.checkTarget(e, ref)
		}
	}
}

func (t *teardown) checkTarget(e entry, ref refs.Ref) {
	target, found := usage.Target(t, ref)
	if !found {
		t.unseen(ref)
		return
	}
	now := usage.Of(t, target)
	u := t.remaining(now)
	left := slices.DeleteFunc(slices.Clone(u.Pools), func(pool *refs.Pool) bool { return t.takes(pool.Ref) || pool.Terminating() })
	switch {
	case u.InUse():
		f := finding{Reason: reasonStillInUse, Problem: stillUsed(u), Routes: usersOf(u), Fix: "See: kubectl poolwarden why " + ref.Arguments()}
		if e.Kind == kindNamespace {
			u.Namespace.Terminating, u.Pinned, u.Exported = true, nil, nil
		}
		f.Delete = new(t.predict(u))
		t.add(e, ref, f)
	case len(left) > 0:
		t.add(e, ref, finding{
			Reason: reasonPickerNeeded, Problem: "It is the picker of " + firstFew(describe(left)) + ", which would stay.",
			Fix: "Delete those pools too, or give them another picker.",
		})
	case e.Kind != kindNamespace:
		t.checkOrder(now)
	}
}

func stillUsed(u policy.Usage) string {
	users := describe(claimsOf(u))
	if len(u.Routes) == 0 {
		return "It would still be used by " + firstFew(users) + "."
	}
	return "It would still be used by " + firstFew(append([]string{count(len(u.Routes), "route")}, users...)) + ":"
}

// checkOrder notes a delete that is refused only because its routes come later in the manifests.
func (t *teardown) checkOrder(u policy.Usage) {
	place := t.order[u.Target.Ref]
	u.Routes = slices.DeleteFunc(u.Routes, func(route policy.User) bool { return t.lists(route.Ref) && t.order[route.Ref] < place })
	if u.InUse() && t.predict(u).Outcome == policy.Refuse {
		t.notef("%s comes before %s, and its delete is refused until then: delete routes first.", u.Target, firstFew(describe(u.Routes)))
	}
}

// checkGrant finds the routes that would lose their permission for a pool or a picker that stays.
func (t *teardown) checkGrant(e entry) {
	live := t.grant(e.Ref)
	if live == nil {
		t.unseen(e.Ref)
		return
	}
	t.unsure(t.gaps(source{refs.KindPool, e.Namespace}))
	grants := slices.DeleteFunc(t.Grants(e.Namespace), func(grant *refs.Grant) bool { return t.takes(grant.Ref) })
	for _, ref := range t.managed(e.Namespace) {
		if t.takes(ref) || !live.Covers(ref) {
			continue
		}
		t.unsure(t.gaps(t.grantees(ref)...))
		var cut []user
		for _, route := range t.RoutesTo(ref) {
			_, before := refs.Permitted(route.Ref, ref, []*refs.Grant{live})
			if _, after := refs.Permitted(route.Ref, ref, grants); before && !after && !t.takes(route.Ref) && !route.Terminating() {
				cut = append(cut, user{object: object(route.Ref)})
			}
		}
		if len(cut) > 0 {
			t.add(e, e.Ref, finding{
				Reason: reasonGrantNeeded, Routes: cut, Problem: fmt.Sprintf("%s would lose access to %s:", count(len(cut), "route"), ref),
				Fix: "Remove or retarget them first: poolwarden does not protect grants.",
			})
		}
	}
}

func (t *teardown) checkCRD(e entry) {
	t.unsure(t.gaps(source{refs.KindPool, metav1.NamespaceAll}))
	var inUse []refs.Ref
	for _, pool := range t.Pools() {
		if t.remaining(usage.Of(t, pool.Target)).InUse() {
			inUse = append(inUse, pool.Ref)
		}
	}
	if len(inUse) > 0 {
		t.add(e, e.Ref, finding{
			Reason: reasonStillInUse, Problem: "Every pool goes with it, and these would still be in use: " + firstFew(describe(inUse)) + ".",
			Fix: "See: kubectl poolwarden status -A",
		})
	}
}
