package install_test

import (
	"testing"

	. "github.com/onsi/gomega"
	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestArgoCDHealth(t *testing.T) {
	s := scenario.New(t, cluster)
	var patch corev1.ConfigMap
	s.Expect(yaml.UnmarshalStrict([]byte(read(s, "config", "monitoring", "argocd-cm.yaml")), &patch)).To(Succeed())
	script := patch.Data["resource.customizations.health."+v1alpha1.GroupName+"_"+v1alpha1.PoolUsageKind]

	blocked := func(reason string) metav1.Condition {
		return policy.Condition(v1alpha1.ConditionDeletionBlocked, true, reason, "about the delete")
	}
	serving := func(reason string) metav1.Condition {
		return policy.Condition(v1alpha1.ConditionServing, reason == v1alpha1.ReasonNoProblemFound, reason, "about serving")
	}
	fine, idle := serving(v1alpha1.ReasonNoProblemFound), serving(v1alpha1.ReasonScaledToZero)
	typo := []v1alpha1.Problem{{Reason: v1alpha1.ReasonScaledToZero}, {Reason: v1alpha1.ReasonSelectorMatchesNothing, Message: "about the selector"}}
	for name, test := range map[string]struct {
		conditions      []metav1.Condition
		problems        []v1alpha1.Problem
		status, message string
	}{
		"no status yet":          {nil, nil, "Progressing", "Waiting for poolwarden."},
		"serving":                {[]metav1.Condition{fine}, nil, "Healthy", "about serving"},
		"refused":                {[]metav1.Condition{blocked(v1alpha1.ReasonRefused), fine}, nil, "Healthy", "about serving"},
		"held":                   {[]metav1.Condition{fine, blocked(v1alpha1.ReasonHeld)}, nil, "Degraded", "about the delete"},
		"cannot be released":     {[]metav1.Condition{fine, blocked(v1alpha1.ReasonReleaseFailed)}, nil, "Degraded", "about the delete"},
		"model is loading":       {[]metav1.Condition{serving(v1alpha1.ReasonNoReadyReplicas)}, nil, "Progressing", "about serving"},
		"scaled to zero":         {[]metav1.Condition{idle}, typo[:1], "Healthy", "about serving"},
		"selector typo":          {[]metav1.Condition{serving(v1alpha1.ReasonSelectorMatchesNothing)}, typo[1:], "Degraded", "about serving"},
		"behind a picker at 0":   {[]metav1.Condition{idle}, typo, "Degraded", "about the selector"},
		"picker is missing":      {[]metav1.Condition{serving(v1alpha1.ReasonPickerNotFound)}, nil, "Degraded", "about serving"},
		"picker of another pool": {[]metav1.Condition{serving(v1alpha1.ReasonPickerServesOtherPool)}, nil, "Degraded", "about serving"},
		"cannot tell":            {[]metav1.Condition{policy.Unknown(v1alpha1.ConditionServing, v1alpha1.ReasonPending, "about serving")}, nil, "Progressing", "about serving"},
	} {
		// Argo CD gives a script none of Lua's libraries for strings or I/O.
		state := lua.NewState(lua.Options{SkipOpenLibs: true})
		lua.OpenBase(state)
		status := v1alpha1.PoolUsageStatus{Conditions: test.conditions, Problems: test.problems}
		object := must(runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.PoolUsage{Status: status}))(s)
		state.SetGlobal("obj", toLua(state, object))
		s.Expect(state.DoString(script)).To(Succeed(), name)
		health := state.Get(-1)
		s.Expect([]string{state.GetField(health, "status").String(), state.GetField(health, "message").String()}).To(Equal([]string{test.status, test.message}), name)
		state.Close()
	}
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			table.RawSetString(key, toLua(state, item))
		}
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case string:
		return lua.LString(value)
	case int64:
		return lua.LNumber(value)
	default:
		return lua.LNil
	}
	return table
}
