package v1alpha1

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Clusters store these values: a change here needs a migration.
func TestStoredValuesAreStable(t *testing.T) {
	for got, want := range map[string]string{
		ShadowServiceName("llama"):                      "llama-pw-fc5a1047f591",
		ShadowServiceName("7b.llama"):                   "p7b-llama-pw-0f41a9e50e96",
		ShadowServiceName(strings.Repeat("x", 253)):     strings.Repeat("x", 47) + "-pw-1329e1bd71a6",
		SelectorHash(map[string]string{"app": "llama"}): "23fb842abd15",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func FuzzShadowServiceName(f *testing.F) {
	f.Add("llama", "llama-pool")
	f.Add("a.b", "a-b")
	f.Add("7", "p7")
	f.Add(strings.Repeat("x", 252)+"a", strings.Repeat("x", 252)+"b")
	f.Add(strings.Repeat("x", 46)+".y", strings.Repeat("x", 46))
	f.Fuzz(func(t *testing.T, pool, other string) {
		name := ShadowServiceName(pool)
		if len(validation.IsDNS1123Subdomain(pool)) > 0 {
			return // no pool has this name; not panicking is enough
		}
		if problems := validation.IsDNS1035Label(name); len(problems) > 0 {
			t.Errorf("%q gives %q: %v", pool, name, problems)
		}
		if other != pool && ShadowServiceName(other) == name {
			t.Errorf("%q and %q both give %q", pool, other, name)
		}
	})
}
