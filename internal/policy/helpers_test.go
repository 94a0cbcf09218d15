package policy_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
)

var (
	defaults  = policy.Policy{DefaultMode: v1alpha1.ModeRefuse, OperatorNamespace: "poolwarden-system"}
	deletedAt = metav1.NewTime(time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC))

	person     = policy.DeleteRequest{Username: "alice"}
	controller = policy.DeleteRequest{Username: "system:serviceaccount:kserve:manager"}
	foreground = policy.DeleteRequest{Username: "alice", Foreground: true}
	orphan     = policy.DeleteRequest{Username: "alice", Orphan: true}
)

func ref(kind refs.Kind, name string) refs.Ref {
	return refs.Ref{Kind: kind, Namespace: "models", Name: name}
}

// A fact changes a usage.
type fact func(*policy.Usage)

func usageOf(target refs.Ref, facts []fact) policy.Usage {
	u := policy.Usage{Target: refs.Target{Object: refs.Object{Ref: target}, Finalizers: []string{v1alpha1.Finalizer}}}
	for _, apply := range facts {
		apply(&u)
	}
	return u
}

// pool, picker and service each have the finalizer and no users, unless the facts say otherwise.
func pool(facts ...fact) policy.Usage { return usageOf(ref(refs.KindPool, "llama"), facts) }

func service(facts ...fact) policy.Usage { return usageOf(ref(refs.KindService, "epp"), facts) }

func picker(facts ...fact) policy.Usage {
	u := service(facts...)
	u.Pools = []*refs.Pool{{Target: pool().Target}}
	return u
}

// route adds a user, whose metadata is what the facts would give a target.
func route(name string, facts ...fact) fact {
	return func(u *policy.Usage) {
		object := usageOf(ref(refs.KindHTTPRoute, name), facts).Target.Object
		u.Routes = append(u.Routes, policy.User{Route: &refs.Route{Object: object}, Via: u.Target.Ref})
	}
}

var used = route("chat")

func zeroWeight(u *policy.Usage)           { u.Routes[len(u.Routes)-1].ZeroWeight = true }
func terminating(u *policy.Usage)          { u.Target.DeletedAt = &deletedAt }
func noFinalizer(u *policy.Usage)          { u.Target.Finalizers = []string{"example.com/other"} }
func namespaceTerminating(u *policy.Usage) { u.Namespace.Terminating = true }
func exported(u *policy.Usage)             { u.Exported = append(u.Exported, u.Target) }

func pinned(why string) fact {
	return func(u *policy.Usage) {
		u.Pinned = append(u.Pinned, refs.Target{Object: u.Target.Object, Pin: &why})
	}
}

func mode(value string) fact { return func(u *policy.Usage) { u.Target.Protection = &value } }
func namespaceMode(value string) fact {
	return func(u *policy.Usage) { u.Namespace.Protection = &value }
}
func role(value string) fact   { return func(u *policy.Usage) { u.Target.Role = value } }
func in(namespace string) fact { return func(u *policy.Usage) { u.Target.Namespace = namespace } }
func owner(uid types.UID) fact { return func(u *policy.Usage) { u.Target.Controller = uid } }

func release(namespace, name string) fact {
	return func(u *policy.Usage) { u.Target.Release = &refs.Release{Namespace: namespace, Name: name} }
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
