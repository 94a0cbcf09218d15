package policy_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

func TestARefusalInFull(t *testing.T) {
	const want = `InferencePool models/llama is in use, and was not deleted.
Used by 5 routes:
  HTTPRoute models/a
  HTTPRoute models/b (only with weight 0)
  HTTPRoute models/c
  and 2 more
To delete it, first remove or retarget what uses it:
  kubectl delete httproute/a -n models
  kubectl delete httproute/b -n models
  kubectl delete httproute/c -n models
  # This lists the rest:
  kubectl poolwarden why inferencepool/llama -n models
Or turn its protection off, and cut their traffic:
  kubectl annotate --overwrite inferencepool/llama -n models poolwarden.dev/protection=none`
	u := pool(route("a"), route("b"), zeroWeight, route("c"), route("d"), route("e"))
	if diff := cmp.Diff(want, text(defaults.Delete(person, u))); diff != "" {
		t.Error(diff)
	}
}

func TestPinsThatAreNotListedAreCounted(t *testing.T) {
	u := picker(pinned("a"), pinned("b"), exported, exported, exported)
	expectVerdict(t, defaults.Delete(person, u), policy.Refuse, "exported to other clusters.\nPins and exports not listed: 2.")
}

func TestAReleaseNameCannotAddToACommand(t *testing.T) {
	for _, chart := range []fact{release("models", "x; echo surprise"), release("$(echo surprise)", "x")} {
		expectVerdict(t, defaults.Delete(person, pool(used, chart)), policy.Refuse, "helm rollback RELEASE REVISION -n NAMESPACE")
	}
}

// words are what users choose, and messages repeat.
type words struct{ namespace, pool, service, route, backend, annotation, cause string }

// everyMessage returns the longest verdict of each sort.
func everyMessage(w words) map[string]policy.Verdict {
	crowd := []fact{in(w.namespace), release(w.namespace, w.route), namespaceMode(w.annotation)}
	for range 50 {
		crowd = append(crowd, route(w.route, in(w.namespace)))
	}
	busy := func(kind *kinds.Kind, name string, pins int, facts ...fact) graph.Usage {
		u := usageOf(ref(kind, name), slices.Concat(crowd, facts))
		claimed := kinds.Object{Ref: kinds.PoolKind.Ref(w.namespace, w.pool), Pin: &w.annotation}
		u.Pools, u.Pinned, u.Exported = []*kinds.Pool{{Object: claimed}}, slices.Repeat([]kinds.Object{claimed}, pins), slices.Repeat([]kinds.Object{claimed}, pins)
		return u
	}
	cause, busyPool := errors.New(w.cause), busy(kinds.PoolKind, w.pool, 1)
	verdicts := map[string]policy.Verdict{
		"unconfirmed":     defaults.Unconfirmed(person, busyPool.Target, busyPool.Namespace, cause),
		"the CRD":         defaults.DeleteCRD(kinds.Object{Ref: kinds.PoolKind.CRD(), Protection: &w.annotation}, slices.Repeat([]graph.Usage{busyPool}, 50)),
		"unconfirmed CRD": policy.CRDUnconfirmed(kinds.Object{}, cause),
		"finalizer kept":  {Warnings: policy.FinalizerKept(busyPool.Target.Ref, w.cause)},
	}
	for name, facts := range map[string][]fact{"refused": nil, "held": {mode("hold")}, "deleted earlier": {terminating}, "unprotected": {mode("none")}} {
		verdicts[name+" pool"] = defaults.Delete(foreground, busy(kinds.PoolKind, w.pool, 1, facts...))
		verdicts[name+" picker"] = defaults.Delete(person, busy(kinds.ServiceKind, w.service, 50, facts...))
	}

	to := kinds.PoolKind.Ref(w.namespace, w.backend)
	from := func(namespace string) kinds.Object {
		return kinds.Object{Ref: kinds.HTTPRouteKind.Ref(namespace, w.route)}
	}
	for name, node := range map[string]kinds.Node{
		"no grant":       &kinds.Route{Object: from("team"), Backends: []kinds.Backend{{Ref: to}}},
		"missing pool":   &kinds.Route{Object: from(w.namespace), Backends: []kinds.Backend{{Ref: to}}},
		"near miss":      &kinds.Route{Object: from(w.namespace), NearMisses: []kinds.NearMiss{{Pool: to, Kind: "InferencePool"}}},
		"missing picker": &kinds.Pool{Object: busyPool.Target, Picker: &kinds.Picker{Kind: "Service", Name: w.backend}},
	} {
		verdict := defaults.References(policy.WriteRequest{Object: node}, slices.Repeat(graph.References(&graph.Memory{}, node), 50))
		verdict.Warnings = append(verdict.Warnings, policy.ReferencesUnconfirmed(cause))
		verdicts[name] = verdict
	}
	return verdicts
}

func TestMessagesFitATerminal(t *testing.T) {
	for name, verdict := range everyMessage(words{"prod", "llama", "epp", "chat", "llama", "off", "timeout"}) {
		lines := strings.Split(text(verdict), "\n")
		if len(lines) > 24 {
			t.Errorf("%s has %d lines", name, len(lines))
		}
		for _, line := range lines {
			if len(line) > 120 {
				t.Errorf("%s has a line of %d columns: %s", name, len(line), line)
			}
		}
	}
}

func TestMessagesSurviveTheLongestNamesAndHostileText(t *testing.T) {
	label, name := strings.Repeat("n", 63), strings.Repeat("n", 253)
	for _, hostile := range []string{"\x1b[2J\r\n\x00\u202e\xff\"\\", "\U000e0001", "界"} {
		long := strings.Repeat(hostile, 10000)
		for what, verdict := range everyMessage(words{label, name, label, name, string([]rune(long)[:253]), long, long}) {
			for _, warning := range verdict.Warnings {
				if _, err := utilnet.NewWarningHeader(299, "", warning); err != nil {
					t.Errorf("%s: the API server would drop %q: %v", what, warning, err)
				}
			}
			if size := utf8.RuneCountInString(strings.Join(verdict.Warnings, "")); size > 4096 {
				t.Errorf("%s: the API server would cut %d characters of warnings", what, size)
			}
			if size := utf8.RuneCountInString(verdict.Message); size > 5000 {
				t.Errorf("%s: the message has %d characters", what, size)
			}
			if all := text(verdict); !utf8.ValidString(all) || strings.ContainsFunc(all, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("%s is not safe to print: %q", what, all)
			}
		}
	}
}
