package policy_test

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

func TestDelete(t *testing.T) {
	const allow, hold, refuse = policy.Allow, policy.Hold, policy.Refuse
	const inUse = "is in use, and was not deleted"
	chart, llm := release("models", "llama"), owner("llm")
	for _, test := range []struct {
		name    string
		request policy.DeleteRequest
		usage   graph.Usage
		want    policy.Outcome
		says    string
	}{
		{"not in use", person, pool(), allow, ""},
		{"not in use, hold", person, pool(mode("hold")), allow, ""},
		{"not in use, none", person, picker(mode("none")), allow, ""},
		{"not a picker", person, service(mode("typo")), allow, ""},

		{"refuse", person, pool(used), refuse, inUse},
		{"refuse, a picker", person, picker(used), refuse, inUse},
		{"refuse, weight 0", person, pool(used, zeroWeight), refuse, "only with weight 0"},
		{"refuse, pinned", person, pool(pinned("batch")), refuse, `pinned: "batch"`},
		{"refuse, exported", person, pool(exported), refuse, "exported"},
		{"refuse, no finalizer yet", person, pool(used, noFinalizer), refuse, inUse},
		{"unknown mode", person, pool(used, mode("off")), refuse, "counts as refuse"},
		{"unknown mode, not in use", person, pool(mode("off")), allow, "counts as refuse"},

		{"hold", person, pool(used, mode("hold")), hold, "pickers stop serving"},
		{"hold, foreground", foreground, pool(used, mode("hold")), hold, "removes all that the pool owns"},
		{"hold, a picker", person, picker(used, mode("hold")), hold, "gets no new EndpointSlice"},
		{"hold, a picker, foreground", foreground, picker(used, mode("hold")), hold, "traffic to the picker stops now"},
		{"hold, a picker, orphan", orphan, picker(used, mode("hold")), hold, "traffic to the picker stops now"},
		{"hold, no finalizer yet", person, pool(used, mode("hold"), noFinalizer), refuse, "try again"},

		{"none", person, pool(used, mode("none"), noFinalizer), allow, "would have been refused"},
		{"the operator's namespace", person, pool(used, mode("refuse"), in("poolwarden-system")), allow, "protection is none"},

		{"namespace terminating", person, pool(used, namespaceTerminating), hold, "its namespace is being deleted"},
		{"namespace terminating, no finalizer", person, pool(used, namespaceTerminating, noFinalizer), allow, "no finalizer to hold it"},

		{"a second delete", foreground, pool(used, terminating), hold, "deleted earlier"},
		{"a second delete of a picker", person, picker(used, terminating), hold, "deleted earlier"},
		{"one that costs its slices", foreground, picker(used, terminating), refuse, "Terminating already"},
		{"the same in hold", foreground, picker(mode("hold"), used, terminating), hold, "its protection is hold"},
		{"the same by orphaning", orphan, picker(used, terminating), refuse, "Terminating already"},

		{"same release", person, picker(chart, route("a", chart), route("b", chart)), hold, "same Helm release"},
		{"same release, strict", person, picker(mode("strict"), chart, route("a", chart)), hold, "same Helm release"},
		{"same release, foreground", foreground, picker(chart, route("a", chart)), hold, "traffic to the picker stops now"},
		{"same release, foreground, strict", foreground, picker(mode("strict"), chart, route("a", chart)), refuse, "cost it its EndpointSlices"},
		{"no release, foreground, strict", foreground, picker(mode("strict"), used), refuse, "was not deleted.\nUsed by"},
		{"same release, a pinned route", person, picker(chart, route("a", chart, hasPin)), hold, "same Helm release"},
		{"same release, a pinned route, strict", person, picker(mode("strict"), chart, route("a", chart, hasPin)), refuse, inUse},
		{"the same in the foreground", foreground, picker(mode("strict"), chart, route("a", chart, hasPin)), refuse, "was not deleted.\nUsed by"},
		{"same release, a pool", person, pool(chart, route("a", chart)), refuse, "helm rollback llama REVISION -n models"},
		{"same release but one route", person, picker(chart, route("a", chart), route("b")), refuse, inUse},
		{"another release", person, picker(chart, route("a", release("models", "other"))), refuse, inUse},
		{"a namesake release", person, picker(chart, route("a", release("other", "llama"))), refuse, inUse},
		{"same release, pinned", person, picker(chart, route("a", chart), pinned("x")), refuse, inUse},
		{"same release, no route", person, picker(chart, exported), refuse, inUse},

		{"same owner", controller, pool(llm, route("a", llm)), hold, "same owner"},
		{"same owner, a picker", controller, picker(llm, route("a", llm)), hold, "same owner"},
		{"same owner, a system user", policy.DeleteRequest{Username: "system:kube-controller-manager"}, pool(llm, route("a", llm)), hold, "same owner"},
		{"same owner, a person", person, pool(llm, route("a", llm)), refuse, inUse},
		{"same owner, a person on k3s", policy.DeleteRequest{Username: "system:admin"}, pool(llm, route("a", llm)), refuse, inUse},
		{"same owner but one route", controller, pool(llm, route("a", llm), route("b", owner("other"))), refuse, inUse},
		{"no owner at all", controller, pool(used), refuse, inUse},
		{"same owner, exported", controller, pool(llm, route("a", llm), exported), refuse, inUse},
	} {
		t.Run(test.name, func(t *testing.T) { expectVerdict(t, defaults.Delete(test.request, test.usage), test.want, test.says) })
	}
}

// A refusal is confirmed by its witness alone, which must never stand for a delete that is admitted.
func TestAWitnessIsOneUserThatRefuses(t *testing.T) {
	chart, llm := release("models", "llama"), owner("llm")
	facts := []fact{
		used, route("a", chart), route("b", llm), route("c", chart, llm), chart, llm, pinned("x"), exported,
		terminating, noFinalizer, namespaceTerminating, mode("hold"), namespaceMode("none"),
	}
	rapid.Check(t, func(t *rapid.T) {
		request := rapid.SampledFrom([]policy.DeleteRequest{person, controller, foreground}).Draw(t, "request")
		build := rapid.SampledFrom([]func(...fact) graph.Usage{pool, picker}).Draw(t, "kind")
		u := build(rapid.SliceOfN(rapid.SampledFrom(facts), 0, 6).Draw(t, "facts")...)
		witness, found := defaults.Witness(request, u)
		if !found {
			return
		}
		if users := len(witness.Routes) + len(witness.Pinned) + len(witness.Exported); users != 1 {
			t.Errorf("the witness has %d users", users)
		}
		if whole, part := defaults.Delete(request, u).Outcome, defaults.Delete(request, witness).Outcome; whole != policy.Refuse || part != policy.Refuse {
			t.Errorf("the usage gives %s and its witness %s", whole, part)
		}
	})
}

func TestTheWitnessIsTheRouteThatSpoilsATeardown(t *testing.T) {
	chart := release("models", "llama")
	witness, found := defaults.Witness(person, picker(chart, route("a", chart), route("b"), route("c", chart)))
	if !found || witness.Routes[0].Name != "b" {
		t.Errorf("got %+v, %t", witness.Routes, found)
	}
}

func TestUnconfirmed(t *testing.T) {
	for name, test := range map[string]struct {
		usage graph.Usage
		want  policy.Outcome
	}{
		"protected":             {pool(), policy.Refuse},
		"no finalizer":          {pool(noFinalizer), policy.Allow},
		"hold":                  {pool(mode("hold")), policy.Allow},
		"none":                  {pool(namespaceMode("none")), policy.Allow},
		"namespace terminating": {pool(namespaceTerminating), policy.Allow},
	} {
		t.Run(name, func(t *testing.T) {
			expectVerdict(t, defaults.Unconfirmed(person, test.usage.Target, test.usage.Namespace, errors.New("timeout")), test.want, "is in use: timeout")
		})
	}
}

func TestDeleteCRD(t *testing.T) {
	busy := []graph.Usage{pool(), pool(used, in("b")), pool(pinned("x"), mode("hold"), in("a"))}
	for name, test := range map[string]struct {
		crd   kinds.Object
		pools []graph.Usage
		want  policy.Outcome
		says  string
	}{
		"no pools":          {kinds.Object{}, nil, policy.Allow, ""},
		"none in use":       {kinds.Object{}, []graph.Usage{pool()}, policy.Allow, ""},
		"none protected":    {kinds.Object{}, []graph.Usage{pool(used, mode("none")), pool(used, in("poolwarden-system"))}, policy.Allow, "includes 2 pools in use"},
		"some in use":       {kinds.Object{}, busy, policy.Refuse, "2 protected pools in use:\n  InferencePool a/llama\n  InferencePool b/llama\n"},
		"many in use":       {kinds.Object{}, append([]graph.Usage{pool(used), pool(used, in("z"))}, busy...), policy.Refuse, "and 1 more"},
		"none on the CRD":   {kinds.Object{Protection: new(" None")}, busy, policy.Allow, "includes 2 pools in use"},
		"hold on the CRD":   {kinds.Object{Ref: kinds.CRDKind.Ref("", "pools"), Protection: new("hold")}, busy, policy.Refuse, "crd/pools poolwarden.dev/protection=none"},
		"a typo on the CRD": {kinds.Object{Protection: new("non")}, busy, policy.Refuse, `"non" on the CRD`},
		"deleted earlier":   {kinds.Object{DeletedAt: &deletedAt}, busy, policy.Allow, ""},
	} {
		t.Run(name, func(t *testing.T) { expectVerdict(t, defaults.DeleteCRD(test.crd, test.pools), test.want, test.says) })
	}
}
