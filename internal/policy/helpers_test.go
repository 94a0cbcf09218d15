package policy_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

var (
	defaults  = policy.Policy{DefaultMode: v1alpha1.ModeRefuse, OperatorNamespace: "poolwarden-system"}
	deletedAt = metav1.NewTime(time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC))

	person     = policy.DeleteRequest{Username: "alice"}
	controller = policy.DeleteRequest{Username: "system:serviceaccount:kserve:manager"}
	foreground = policy.DeleteRequest{Username: "alice", Foreground: true}
	orphan     = policy.DeleteRequest{Username: "alice", Orphan: true}
)

func ref(kind *kinds.Kind, name string) kinds.Ref {
	return kinds.Ref{Kind: kind, Namespace: "models", Name: name}
}

// A fact changes a usage.
type fact func(*graph.Usage)

func usageOf(target kinds.Ref, facts []fact) graph.Usage {
	u := graph.Usage{Target: kinds.Object{Ref: target, Finalizers: []string{v1alpha1.Finalizer}}}
	for _, apply := range facts {
		apply(&u)
	}
	return u
}

// pool, picker and service each have the finalizer and no users, unless the facts say otherwise.
func pool(facts ...fact) graph.Usage { return usageOf(ref(kinds.PoolKind, "llama"), facts) }

func service(facts ...fact) graph.Usage { return usageOf(ref(kinds.ServiceKind, "epp"), facts) }

func picker(facts ...fact) graph.Usage {
	u := service(facts...)
	u.Pools = []*kinds.Pool{{Object: pool().Target}}
	return u
}

// route adds a user, whose metadata is what the facts would give a target.
func route(name string, facts ...fact) fact {
	return func(u *graph.Usage) {
		object := usageOf(ref(kinds.HTTPRouteKind, name), facts).Target
		u.Routes = append(u.Routes, graph.User{Route: &kinds.Route{Object: object}, Via: u.Target.Ref})
	}
}

var used = route("chat")

func zeroWeight(u *graph.Usage)           { u.Routes[len(u.Routes)-1].ZeroWeight = true }
func terminating(u *graph.Usage)          { u.Target.DeletedAt = &deletedAt }
func hasPin(u *graph.Usage)               { u.Target.Pin = new("batch") }
func noFinalizer(u *graph.Usage)          { u.Target.Finalizers = []string{"example.com/other"} }
func namespaceTerminating(u *graph.Usage) { u.Namespace.DeletedAt = &deletedAt }

func exported(u *graph.Usage) {
	u.Exported = append(u.Exported, kinds.Object{Ref: u.Target.Ref, Exports: kinds.Exports{Upstream: true}})
}

func pinned(why string) fact {
	return func(u *graph.Usage) {
		u.Pinned = append(u.Pinned, kinds.Object{Ref: u.Target.Ref, Pin: &why})
	}
}

func mode(value string) fact { return func(u *graph.Usage) { u.Target.Protection = &value } }
func namespaceMode(value string) fact {
	return func(u *graph.Usage) { u.Namespace.Protection = &value }
}
func role(value string) fact   { return func(u *graph.Usage) { u.Target.Role = value } }
func in(namespace string) fact { return func(u *graph.Usage) { u.Target.Namespace = namespace } }
func owner(uid types.UID) fact {
	return func(u *graph.Usage) { u.Target.Controller = &metav1.OwnerReference{UID: uid} }
}

func release(namespace, name string) fact {
	return func(u *graph.Usage) { u.Target.Release = &kinds.Release{Namespace: namespace, Name: name} }
}

// text is all that a client is told.
func text(verdict policy.Verdict) string {
	return strings.TrimSpace(verdict.Message + "\n" + strings.Join(verdict.Warnings, "\n"))
}

// expectText checks that got has the phrase, or is empty if the phrase is.
func expectText(t *testing.T, got, phrase string) {
	t.Helper()
	if !strings.Contains(got, phrase) || (phrase == "" && got != "") {
		t.Errorf("want %q, got:\n%s", phrase, got)
	}
}

func expectVerdict(t *testing.T, got policy.Verdict, outcome policy.Outcome, phrase string) {
	t.Helper()
	if got.Outcome != outcome {
		t.Errorf("outcome is %s, want %s", got.Outcome, outcome)
	}
	expectText(t, text(got), phrase)
}
