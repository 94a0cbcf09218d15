//go:build e2e

package e2e_test

import (
	"cmp"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

// These faults are slow to mend, so each has a model of its own. Those that the
// guards refuse elsewhere also show that a refusal is what keeps the requests there.
func TestCauseOfAnOutageIsNamed(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		cause  func(*harness.Scenario, *harness.Model)
		reason string
		// serving is the reason in the PoolUsage, if the operator may not read enough to give the same.
		serving string
	}{
		"held pool": {reason: v1alpha1.ReasonPoolTerminating, cause: hold},
		"held picker Service without endpoints": {reason: v1alpha1.ReasonPickerTerminating, cause: func(s *harness.Scenario, model *harness.Model) {
			s.Annotate(model.PickerService, v1alpha1.ProtectionAnnotation, string(v1alpha1.ModeHold))
			s.AwaitFinalizer(model.PickerService)
			s.Delete(model.PickerService, client.PropagationPolicy(metav1.DeletePropagationForeground))
		}},
		"picker of another pool": {reason: v1alpha1.ReasonPickerServesOtherPool, cause: func(s *harness.Scenario, _ *harness.Model) {
			s.RunWarned("--pool-name=other", "helm", "upgrade", "llama", harness.ModelChart, "--reuse-values", "--set=pickerPool=other")
		}},
		"no RoleBinding":    {reason: v1alpha1.ReasonPickerLacksAccess, serving: v1alpha1.ReasonNoReadyReplicas, cause: takeFromPicker("rolebinding/llama-picker")},
		"no ServiceAccount": {reason: v1alpha1.ReasonPickerDependencyMissing, serving: v1alpha1.ReasonNoReadyReplicas, cause: takeFromPicker("serviceaccount/llama-picker")},
		"no ConfigMap":      {reason: v1alpha1.ReasonPickerDependencyMissing, serving: v1alpha1.ReasonNoReadyReplicas, cause: takeFromPicker("configmap/llama-picker")},
		"no model servers": {reason: v1alpha1.ReasonSelectorMatchesNothing, cause: func(s *harness.Scenario, _ *harness.Model) {
			runUnguarded(s, "delete", "deployment/llama")
		}},
		"scaled to 0": {reason: v1alpha1.ReasonScaledToZero, cause: func(s *harness.Scenario, _ *harness.Model) {
			runUnguarded(s, "scale", "deployment/llama", "--replicas=0")
		}},
		"crashing model servers": {reason: v1alpha1.ReasonNoReadyReplicas, cause: func(s *harness.Scenario, _ *harness.Model) {
			s.RunQuietly("kubectl", "patch", "deployment/llama", `--patch={"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null},
				"template": {"spec": {"containers": [{"name": "server", "args": ["--no-such-flag"]}]}}}}`)
		}},
		"no active port": {reason: v1alpha1.ReasonNoActivePort, cause: func(s *harness.Scenario, model *harness.Model) {
			s.RunWarned(v1alpha1.ReasonNoActivePort, "kubectl", "patch", "deployment/llama",
				`--patch={"spec": {"template": {"metadata": {"annotations": {"inference.networking.k8s.io/active-ports": "8080"}}}}}`)
			s.AwaitRollout(model.Servers)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.New(t, cluster)
			model := s.Deploy("llama", harness.WithValues("pickerStrategy=Recreate"))
			s.AwaitGuard(model.Servers)
			s.AwaitAnswer(model.Route)
			s.AwaitServing(model.Pool, v1alpha1.ReasonNoProblemFound)

			fault.cause(s, model)
			s.AwaitOutage(model.Route)
			s.AwaitServing(model.Pool, cmp.Or(fault.serving, fault.reason))
			s.AwaitCause(model.Route, fault.reason)
		})
	}
}

// takeFromPicker deletes something that the picker needs, and replaces its Pod, which until then goes on serving.
func takeFromPicker(object string) func(*harness.Scenario, *harness.Model) {
	return func(s *harness.Scenario, _ *harness.Model) {
		runUnguarded(s, "delete", object)
		s.RunQuietly("kubectl", "rollout", "restart", "deployment/llama-picker")
	}
}

// runUnguarded lowers an object's mode to refuse, in which a command that cuts a route only draws a warning.
func runUnguarded(s *harness.Scenario, verb, object string, flags ...string) {
	s.T.Helper()
	s.Run("kubectl", "annotate", object, v1alpha1.ProtectionAnnotation+"="+string(v1alpha1.ModeRefuse))
	s.RunWarned("cuts HTTPRoute "+s.Namespace+"/llama", "kubectl", append([]string{verb, object}, flags...)...)
}
