//go:build e2e

package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// undoAdvice finds the object and the patch in the command that an edit's warning ends with.
var undoAdvice = regexp.MustCompile(`To get the old values back: kubectl patch (.+) --type=json -p '(.+)'`)

// The cases share one model, which each mends with the command that its warning prints.
func TestEditThatCutsARouteIsAnnouncedExplainedAndUndone(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama", harness.WithoutRoute)
	routes := s.NewNamespace().Name
	s.Create(fixture.Grant(s.Namespace, "chat", routes))
	route := s.Route(routes, "chat", model.Pool)
	s.AwaitAnswer(route)

	for _, edit := range []struct {
		object, path string
		// value is JSON.
		value  string
		reason string
		// stillServing is set if the problem is only a suspicion, or leaves the pool with no route to go by.
		stillServing bool
	}{
		{object: "inferencepool/llama", path: "/spec/selector/matchLabels/model", value: `"lama"`, reason: v1alpha1.ReasonSelectorMatchesNothing},
		{object: "inferencepool/llama", path: "/spec/targetPorts/0/number", value: "8080", reason: v1alpha1.ReasonPortNotDeclared, stillServing: true},
		{object: "inferencepool/llama", path: "/spec/endpointPickerRef/port/number", value: "9020", reason: v1alpha1.ReasonPickerPortNotFound},
		{object: "service/llama-picker", path: "/spec/selector/app", value: `"lama-picker"`, reason: v1alpha1.ReasonSelectorMatchesNothing},
		{object: "service/llama-picker", path: "/spec/ports/0/port", value: "9020", reason: v1alpha1.ReasonPickerPortNotFound},
		{object: "inferencepool/llama", path: "/spec/endpointPickerRef/name", value: `"lama-picker"`, reason: v1alpha1.ReasonPickerNotFound},
		{object: "gateway/gateway", path: "/spec/listeners/0/allowedRoutes/namespaces/from", value: `"Same"`, reason: v1alpha1.ReasonRouteRejected},
		{object: "httproute/chat", path: "/spec/parentRefs/0/name", value: `"getaway"`, reason: v1alpha1.ReasonGatewayNotFound},
		{object: "httproute/chat", path: "/spec/rules/0/backendRefs/0/name", value: `"lama"`, reason: v1alpha1.ReasonPoolNotFound, stillServing: true},
		{object: "referencegrant/chat", path: "/spec/from/0/namespace", value: `"another"`, reason: v1alpha1.ReasonNotGranted, stillServing: true},
	} {
		t.Logf("Setting %s of %s to %s", edit.path, edit.object, edit.value)
		s.AwaitGuard(model.Servers)
		editor := s
		if edit.object == "httproute/chat" {
			editor = s.In(routes)
		}
		verb := "cuts"
		if edit.reason == v1alpha1.ReasonPortNotDeclared {
			verb = "may cut" // A server can listen on a port that it does not declare.
		}
		out := editor.RunWarned(verb+" HTTPRoute "+routes+"/chat", "kubectl", "patch", edit.object, "--type=json",
			fmt.Sprintf(`--patch=[{"op": "replace", "path": %q, "value": %s}]`, edit.path, edit.value))
		s.Expect(out).To(ContainSubstring("Warning: " + edit.reason))

		s.AwaitOutage(route)
		s.AwaitCause(route, edit.reason)
		switch {
		case !edit.stillServing:
			s.AwaitServing(model.Pool, edit.reason)
		case edit.reason == v1alpha1.ReasonPortNotDeclared:
			usage := scenario.PoolUsage(model.Pool)
			s.Await(usage, func(g Gomega) { g.Expect(usage.Status.Problems).To(ConsistOf(HaveField("Reason", edit.reason))) })
			s.AwaitServing(model.Pool, v1alpha1.ReasonNoProblemFound)
		default:
			s.AwaitCondition(model.Pool, v1alpha1.ConditionInUse, v1alpha1.ReasonNotInUse)
			s.AwaitServing(model.Pool, v1alpha1.ReasonNoProblemFound)
			s.AwaitAnswer(model.Pool)
		}

		undo := undoAdvice.FindStringSubmatch(out)
		s.Expect(undo).NotTo(BeNil(), out)
		editor.RunQuietly("kubectl", append(strings.Fields("patch "+undo[1]), "--type=json", "--patch", undo[2])...)
		s.AwaitAnswer(route)
		s.AwaitServing(model.Pool, v1alpha1.ReasonNoProblemFound)
	}
}
