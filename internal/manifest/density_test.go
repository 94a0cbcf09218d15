package manifest

import (
	"errors"
	"runtime"
	"strings"
	"testing"
)

func filled(start, item, end string) string {
	return start + strings.Repeat(item, (MaxSize-len(start)-len(end))/len(item)) + end
}

func TestDenseFileIsRefusedCheaply(t *testing.T) {
	for name, text := range map[string]string{
		"flow list":  filled("x: [", "a,", "]"),
		"flow map":   filled("x: {", "a,", "}"),
		"block list": filled("", "- a\n", ""),
		"block map":  filled("", "a: b\n", ""),
		"bare keys":  filled("", "?\n", ""),
		"documents":  filled("", "---\n", ""),
		"JSON":       filled("[", `{"a":0},`, "0]"),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Read("f", strings.NewReader(text))
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; !errors.Is(err, errTooDense) || allocated > 256 {
			t.Errorf("%s: got %v after allocating %d MiB, want %v within 256", name, err, allocated, errTooDense)
		} else {
			t.Logf("%s: allocated %d MiB", name, allocated)
		}
	}
}

func TestLargestRealFileIsNotTooDense(t *testing.T) {
	const route = `---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: chat
  namespace: models
spec:
  parentRefs:
  - name: edge
  rules:
  - backendRefs:
    - group: inference.networking.k8s.io
      kind: InferencePool
      name: llama
`
	if values := estimateValues(filled("", route, "")); values > maxValues {
		t.Errorf("got %d values, want at most %d", values, maxValues)
	}
}
