package plan

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
)

const (
	route = `---
{apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: ask}, spec: {parentRefs: [{name: front}],
  rules: [{backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: qwen}]}]}}
`
	pool = `---
{apiVersion: inference.networking.k8s.io/v1, kind: InferencePool, metadata: {name: qwen}, spec: {
  selector: {matchLabels: {model: big}}, targetPorts: [{number: 8200}], endpointPickerRef: {name: epp, port: {number: 9002}}}}
`
	picker = `---
{apiVersion: v1, kind: Service, metadata: {name: epp}, spec: {selector: {role: picker}, ports: [{port: 9002}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: epp}, spec: {template: {metadata: {labels: {role: picker}},
  spec: {containers: [{name: main, args: [--pool-name=qwen]}]}}}}
`
	servers = `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: vllm}, spec: {replicas: 2, template: {metadata: {labels: {model: big}},
  spec: {containers: [{name: main, ports: [{containerPort: 8200}]}]}}}}
`
	objective = `---
{apiVersion: inference.networking.x-k8s.io/v1alpha2, kind: InferenceObjective, metadata: {name: urgent}, spec: {poolRef: {name: qwen}}}
`
	routeCRD = `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: httproutes.gateway.networking.k8s.io}}
`
	release = route + pool + picker
	model   = release + servers
)

func with(manifests, old, next string) string { return strings.ReplaceAll(manifests, old, next) }

func planOffline(t *testing.T, base, next string, format output.Format) (string, error) {
	t.Helper()
	side := func(text string) plugin.Manifests {
		if text == "" {
			return plugin.Manifests{}
		}
		path := filepath.Join(t.TempDir(), "all.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return plugin.Manifests{Paths: []string{path}, Namespace: "models"}
	}
	var out strings.Builder
	err := Run(t.Context(), nil, output.Terminal{Out: &out, Format: format}, Options{Base: side(base), Next: side(next)}, plugin.Settings{})
	return out.String(), err
}

func TestOffline(t *testing.T) {
	wrongPort := with(model, "[{port: 9002}]", "[{port: 9003}]")
	unprotected := func(manifests string) string {
		return with(manifests, "metadata: {name:", "metadata: {namespace: poolwarden-system, name:")
	}
	for name, test := range map[string]struct{ base, next, want string }{
		"no change":                     {model, model, ""},
		"a first install":               {"", model, ""},
		"a removal":                     {model, "", ""},
		"a rename":                      {model, with(model, "qwen", "gemma"), ""},
		"a rename with an old fault":    {wrongPort, with(wrongPort, "qwen", "gemma"), "=PickerPortNotFound"},
		"a rename that forgets a route": {model, route + with(pool+picker, "qwen", "gemma") + servers, "+PoolNotFound !qwen"},
		"a rename that forgets a flag":  {model, with(route+pool, "qwen", "gemma") + picker + servers, "+PickerServesOtherPool"},
		"servers in another release":    {release, with(release, "model: big", "model: small"), "?SelectorMatchesNothing"},
		"servers that go":               {model, release, "+SelectorMatchesNothing"},
		"servers that are scaled to 0":  {model, with(model, "replicas: 2", "replicas: 0"), "+ScaledToZero"},
		"a suspicion":                   {model, with(model, "number: 8200", "number: 8000"), "+PortNotDeclared"},
		"an old fault":                  {wrongPort, wrongPort, "=PickerPortNotFound"},
		"a repair":                      {wrongPort, model, "-PickerPortNotFound"},
		"a pool with no route":          {pool + picker + servers, pool + servers, "+PickerNotFound"},
		"a misspelled group":            {model, with(model, "group: inference.networking.k8s", "group: inference.networking.k8"), "+NearMiss"},
		"a pool named as a Service":     {model, with(model, "group: inference.networking.k8s.io, kind: InferencePool, ", ""), "+NearMiss"},
		"an old field":                  {model, with(model, "endpointPickerRef", "extensionRef"), "+OldFields"},
		"the CRD of routes":             {model + routeCRD, model, "+RoutesLost"},
		"a pinned pool":                 {with(pool, "{name: qwen}", "{name: qwen, annotations: {poolwarden.dev/pinned: batch}}"), "", "+StillInUse !qwen"},
		"a route that Helm keeps":       {with(route, "{name: ask}", "{name: ask, annotations: {helm.sh/resource-policy: keep}}") + pool, "", "+PoolNotFound !qwen"},
		"the operator's namespace":      {unprotected(model), unprotected(route), "+PoolNotFound"},
		"an objective left behind":      {model + objective, with(model, "qwen", "gemma") + objective, "+AttachmentDangling"},
		"an objective alone":            {"", objective, "?AttachmentDangling"},
	} {
		t.Run(name, func(t *testing.T) {
			printed, err := planOffline(t, test.base, test.next, output.JSON)
			if errors.Is(err, plugin.ErrFindings) != strings.HasPrefix(test.want, "+") {
				t.Errorf("the result is %v", err)
			}
			var r struct {
				Introduced, AlreadyThere, Mended, NotChecked []struct{ Reason string }
				Refused                                      []struct{ Object struct{ Name string } }
			}
			if err := json.Unmarshal([]byte(printed), &r); err != nil {
				t.Fatal(err)
			}
			var got []string
			for i, findings := range [][]struct{ Reason string }{r.Introduced, r.AlreadyThere, r.Mended, r.NotChecked} {
				for _, f := range findings {
					got = append(got, string("+=-?"[i])+f.Reason)
				}
			}
			for _, step := range r.Refused {
				got = append(got, "!"+step.Object.Name)
			}
			// No case has the Gateway.
			if got = slices.DeleteFunc(got, func(s string) bool { return s == "?GatewayNotFound" }); strings.Join(got, " ") != test.want {
				t.Errorf("got %q, want %q:\n%s", got, test.want, printed)
			}
		})
	}
}

func TestMarkdownKeepsANameInItsCodeSpan(t *testing.T) {
	printed, _ := planOffline(t, model, with(route, "name: qwen", "name: \"x` @team <img>\\n# title\"")+pool, output.Markdown)
	for line := range strings.Lines(printed) {
		if parts := strings.Split(line, "`"); strings.Contains(line, "@team") && (len(parts) != 3 || !strings.Contains(parts[1], "@team")) {
			t.Errorf("markup in %q", line)
		}
	}
	if !strings.Contains(printed, "@team") || strings.Contains(printed, "\n# title") {
		t.Errorf("printed:\n%s", printed)
	}
}
