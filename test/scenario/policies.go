package scenario

import (
	"context"
	"slices"
	"sync"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Rejection is what the policy of RejectFinalizerChanges says.
const Rejection = "finalizers are frozen here"

// RejectFinalizerChanges has a policy reject every update to the finalizers of the pools and Services in
// the namespace, until allow is called or the test ends. It tries that on witness, to wait until the policy is in force.
func (s *Scenario) RejectFinalizerChanges(witness client.Object) (allow func()) {
	s.T.Helper()
	name := metav1.ObjectMeta{Name: s.Namespace}
	policy := &registrationv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &registrationv1.MatchResources{
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			ResourceRules: []registrationv1.NamedRuleWithOperations{{RuleWithOperations: registrationv1.RuleWithOperations{
				Operations: []registrationv1.OperationType{registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"services", "inferencepools"}},
			}}},
		},
		Validations: []registrationv1.Validation{{Expression: "object.metadata.?finalizers == oldObject.metadata.?finalizers", Message: Rejection}},
	}}
	binding := &registrationv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: registrationv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: policy.Name, ValidationActions: []registrationv1.ValidationAction{registrationv1.Deny},
	}}
	s.Create(policy, binding)
	allow = sync.OnceFunc(func() {
		for _, object := range []client.Object{binding, policy} {
			s.Expect(s.Cluster.Client.Delete(context.WithoutCancel(s.T.Context()), object)).To(Succeed())
		}
	})
	s.T.Cleanup(allow)
	s.Await(witness, func(g Gomega) {
		changed := witness.DeepCopyObject().(client.Object)
		changed.SetFinalizers(append(slices.Clone(changed.GetFinalizers()), "example.com/witness"))
		g.Expect(s.Cluster.Client.Update(s.T.Context(), changed, client.DryRunAll)).To(MatchError(ContainSubstring(Rejection)))
	})
	return allow
}
