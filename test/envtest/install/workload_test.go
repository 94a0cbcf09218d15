package install_test

import (
	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

// workload is what a team had running before poolwarden came, with other controllers' marks on it.
type workload struct {
	*scenario.Scenario

	// Only pool has a status, and only idle has no route.
	pool, bare, idle *inferencev1.InferencePool
	picker, other    *corev1.Service
	route            *gatewayv1.HTTPRoute
	before           map[string]unstructured.Unstructured
}

func newWorkload(s *scenario.Scenario) *workload {
	s.T.Helper()
	w := &workload{
		Scenario: s,
		pool:     fixture.Annotated(fixture.Pool(s.Namespace, "llama", "llama-epp"), v1alpha1.PinnedAnnotation, "batch jobs"),
		bare:     fixture.Pool(s.Namespace, "bare", ""),
		idle:     fixture.Pool(s.Namespace, "idle", ""),
		picker:   fixture.Service(s.Namespace, "llama-epp"),
		other:    fixture.Service(s.Namespace, "other"),
	}
	w.route = fixture.HTTPRoute(s.Namespace, "chat", w.pool, w.bare)
	w.pool.Finalizers, w.picker.Labels = []string{"example.com/backup"}, map[string]string{"team": "models"}
	s.Create(w.picker, w.other, w.pool, w.bare, w.idle, w.route)

	accepted := []metav1.Condition{{Type: "Accepted", Status: metav1.ConditionTrue, Reason: "Accepted", LastTransitionTime: metav1.Now()}}
	s.UpdateStatus(w.picker, func() { w.picker.Status.Conditions = accepted })
	s.UpdateStatus(w.pool, func() {
		w.pool.Status.Parents = []inferencev1.ParentStatus{{ControllerName: "example.com/gateway", ParentRef: inferencev1.ParentReference{Name: "edge"}, Conditions: accepted}}
	})
	w.before = w.snapshot()
	return w
}

// snapshot returns the namespace's objects as the API server stores them, less resource versions and managed fields.
func (w *workload) snapshot() map[string]unstructured.Unstructured {
	w.T.Helper()
	var list unstructured.UnstructuredList
	w.Expect(list.UnmarshalJSON([]byte(w.Kubectl("get", "inferencepools,httproutes,services", "--output=json")))).To(Succeed())
	objects := map[string]unstructured.Unstructured{}
	for _, object := range list.Items {
		object.SetResourceVersion("")
		objects[object.GetKind()+"/"+object.GetName()] = object
	}
	return objects
}

func (w *workload) expectAsBefore() {
	w.T.Helper()
	w.Expect(cmp.Diff(w.before, w.snapshot())).To(BeEmpty())
}

// awaitStatus waits until the operator has published all that it will.
func (w *workload) awaitStatus() {
	w.T.Helper()
	w.AwaitCondition(w.pool, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	w.AwaitCondition(w.picker, v1alpha1.ConditionInUse, v1alpha1.ReasonReferencedByRoutes)
	w.AwaitCondition(w.idle, v1alpha1.ConditionShadowServiceReady, v1alpha1.ReasonReady)
}

func (w *workload) expectProtected() {
	w.T.Helper()
	w.AwaitFinalizer(w.pool, w.bare, w.idle, w.picker)
	w.awaitStatus()
	for _, object := range []client.Object{w.pool, w.picker} {
		w.Expect(cluster.Client.Delete(w.T.Context(), object)).To(MatchError(ContainSubstring("is in use")))
	}
}

// hold adds a pool that has been deleted and that a pin holds.
func (w *workload) hold(name string) *inferencev1.InferencePool {
	w.T.Helper()
	pool := fixture.Pool(w.Namespace, name, "")
	pool.Annotations = map[string]string{v1alpha1.ProtectionAnnotation: "hold", v1alpha1.PinnedAnnotation: "a test"}
	w.Create(pool)
	w.AwaitFinalizer(pool)
	w.Delete(pool)
	w.AwaitCondition(pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonHeld)
	return pool
}
