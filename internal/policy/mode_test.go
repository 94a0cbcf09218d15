package policy_test

import (
	"testing"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
)

func TestProtection(t *testing.T) {
	const refuse, hold, none = v1alpha1.ModeRefuse, v1alpha1.ModeHold, v1alpha1.ModeNone
	for name, test := range map[string]struct {
		fallback v1alpha1.Mode
		usage    graph.Usage
		want     v1alpha1.Mode
		warning  string
		exempt   bool
	}{
		"the default":              {hold, pool(), hold, "", false},
		"none by default":          {none, pool(), none, "", false},
		"the namespace":            {hold, pool(namespaceMode("none")), none, "", false},
		"the object":               {none, pool(namespaceMode("hold"), mode("refuse")), refuse, "", false},
		"case and spaces":          {refuse, pool(mode(" NoNe\n")), none, "", true},
		"unknown on the object":    {none, pool(namespaceMode("none"), mode("off")), refuse, `"off" on InferencePool models/llama`, false},
		"unknown on the namespace": {none, pool(namespaceMode("off")), refuse, `"off" on namespace models`, false},
		"empty":                    {none, pool(mode("")), refuse, `=""`, false},
		"the operator's namespace": {refuse, pool(in("poolwarden-system"), mode("refuse")), none, "", true},
	} {
		t.Run(name, func(t *testing.T) {
			p := defaults
			p.DefaultMode = test.fallback
			got := p.Protection(test.usage.Target, test.usage.Namespace)
			if exempt := p.Exempt(test.usage.Target); got.Mode != test.want || exempt != test.exempt {
				t.Errorf("got %s and exempt=%t, want %s and %t", got.Mode, exempt, test.want, test.exempt)
			}
			expectText(t, got.Warning, test.warning)
		})
	}
}
