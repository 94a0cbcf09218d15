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
	ready := func(reason string) metav1.Condition {
		return policy.Condition(v1alpha1.ConditionReady, reason == v1alpha1.ReasonReady, reason, "about serving")
	}
	noneReady := policy.Condition(v1alpha1.ConditionEndpointsReady, false, v1alpha1.ReasonNoReadyEndpoints, "about Pods")
	const noPods = "The pool has no running Pod, as when its model is scaled to zero."
	for name, test := range map[string]struct {
		pods            int32
		conditions      []metav1.Condition
		status, message string
	}{
		"no status yet":     {0, nil, "Progressing", "Waiting for poolwarden."},
		"ready":             {1, []metav1.Condition{ready(v1alpha1.ReasonReady)}, "Healthy", "about serving"},
		"refused":           {1, []metav1.Condition{blocked(v1alpha1.ReasonRefused), ready(v1alpha1.ReasonReady)}, "Healthy", "about serving"},
		"held":              {1, []metav1.Condition{ready(v1alpha1.ReasonReady), blocked(v1alpha1.ReasonHeld)}, "Degraded", "about the delete"},
		"model is loading":  {1, []metav1.Condition{ready(v1alpha1.ReasonNoReadyEndpoints), noneReady}, "Progressing", "about serving"},
		"scaled to zero":    {0, []metav1.Condition{ready(v1alpha1.ReasonNoReadyEndpoints), noneReady}, "Healthy", noPods},
		"so is its picker":  {0, []metav1.Condition{ready(v1alpha1.ReasonPickerNotReady), noneReady}, "Healthy", noPods},
		"Pods not counted":  {0, []metav1.Condition{ready(v1alpha1.ReasonPickerNotReady)}, "Progressing", "about serving"},
		"picker is loading": {1, []metav1.Condition{ready(v1alpha1.ReasonPickerNotReady)}, "Progressing", "about serving"},
		"picker is missing": {0, []metav1.Condition{ready(v1alpha1.ReasonPickerNotFound), noneReady}, "Degraded", "about serving"},
		"cannot tell":       {0, []metav1.Condition{policy.Unknown(v1alpha1.ConditionReady, v1alpha1.ReasonNoShadowService, "about serving")}, "Progressing", "about serving"},
	} {
		// Argo CD gives a script none of Lua's libraries for strings or I/O.
		state := lua.NewState(lua.Options{SkipOpenLibs: true})
		lua.OpenBase(state)
		status := v1alpha1.PoolUsageStatus{Conditions: test.conditions, Endpoints: v1alpha1.EndpointCounts{Total: test.pods}}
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
