package policy_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/poolwarden/poolwarden/internal/graph"
)

func TestWantedMetadata(t *testing.T) {
	type state struct {
		Finalizer       bool
		Role            string
		Holds, Releases bool
	}
	for name, test := range map[string]struct {
		usage graph.Usage
		want  state
	}{
		"a new pool":                {pool(noFinalizer), state{Finalizer: true}},
		"a pool with none":          {pool(used, mode("none")), state{}},
		"a picker":                  {picker(noFinalizer), state{Finalizer: true, Role: "picker"}},
		"a picker with none":        {picker(mode("none")), state{Role: "picker"}},
		"a former picker":           {service(role("picker")), state{}},
		"a shadow":                  {service(role("shadow")), state{Role: "shadow"}},
		"a shadow that is a picker": {picker(role("shadow")), state{Finalizer: true, Role: "shadow"}},
		"deleted, in use":           {pool(terminating, used), state{Finalizer: true, Holds: true}},
		"deleted, not in use":       {pool(terminating), state{Releases: true}},
		"deleted, then none":        {pool(terminating, used, mode("none")), state{Releases: true}},
		"deleted before it had one": {pool(terminating, used, noFinalizer), state{}},
	} {
		t.Run(name, func(t *testing.T) {
			wanted := defaults.WantedMetadata(test.usage)
			got := state{wanted.Finalizer, wanted.Role, defaults.Holds(test.usage), defaults.Releases(test.usage)}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDropFinalizer(t *testing.T) {
	for name, test := range map[string]struct {
		usage graph.Usage
		says  string
	}{
		"in use":     {pool(noFinalizer, used), "was put back on InferencePool models/llama"},
		"held":       {picker(noFinalizer, used, terminating, mode("hold")), "HTTPRoute models/chat"},
		"not in use": {pool(noFinalizer), ""},
		"with none":  {pool(noFinalizer, used, mode("none")), ""},
	} {
		t.Run(name, func(t *testing.T) {
			putBack, warnings := defaults.DropFinalizer(test.usage)
			if putBack != (test.says != "") {
				t.Errorf("putBack is %t", putBack)
			}
			expectText(t, strings.Join(warnings, "\n"), test.says)
		})
	}
}
