// Package scenario has the steps that tests against a control plane share.
package scenario

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

// Main is the body of a TestMain. It starts a cluster, lets prepare keep and
// set it up, runs the tests, and stops the cluster. The function that prepare
// returns, if any, runs after the tests.
func Main(m *testing.M, options controlplane.Options, prepare func(context.Context, *controlplane.Cluster) (func() error, error)) {
	code := 0
	failed := func(err error) bool {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
		return err != nil
	}
	if cluster, err := controlplane.Start(context.Background(), options); !failed(err) {
		if finish, err := prepare(context.Background(), cluster); !failed(err) {
			if code = m.Run(); finish != nil {
				failed(finish())
			}
		}
		failed(cluster.Stop())
	}
	os.Exit(code)
}

// Scenario is one test's use of a cluster. Its steps fail the test.
type Scenario struct {
	*WithT

	T       testing.TB
	Cluster *controlplane.Cluster
	// Namespace is new and the test's own.
	Namespace string
}

// New starts a scenario in a new namespace. Its waits are long, because only a failure uses them up.
func New(tb testing.TB, cluster *controlplane.Cluster) *Scenario {
	tb.Helper()
	s := &Scenario{WithT: NewWithT(tb), T: tb, Cluster: cluster}
	s.SetDefaultEventuallyTimeout(time.Minute)
	s.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	s.Namespace = s.NewNamespace().Name
	return s
}

// NewNamespace creates another namespace.
func (s *Scenario) NewNamespace() *corev1.Namespace {
	s.T.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	s.Create(namespace)
	return namespace
}

// Create creates objects, in order.
func (s *Scenario) Create(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Expect(s.Cluster.Client.Create(s.T.Context(), object)).To(Succeed())
	}
}

// Delete deletes an object, without waiting for it to go.
func (s *Scenario) Delete(object client.Object, options ...client.DeleteOption) {
	s.T.Helper()
	s.Expect(s.Cluster.Client.Delete(s.T.Context(), object, options...)).To(Succeed())
}

// Refresh reads an object again, in place. It is for use in Eventually.
func (s *Scenario) Refresh(object client.Object) error {
	fresh := reflect.New(reflect.TypeOf(object).Elem()) // decoding would merge into the old fields
	fresh.Interface().(client.Object).GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	err := s.Cluster.Client.Get(s.T.Context(), client.ObjectKeyFromObject(object), fresh.Interface().(client.Object))
	if err == nil {
		reflect.ValueOf(object).Elem().Set(fresh.Elem())
	}
	return err
}

// Update reads an object, calls change, and writes it back.
func (s *Scenario) Update(object client.Object, change func()) {
	s.T.Helper()
	s.retry(object, change, func() error { return s.Cluster.Client.Update(s.T.Context(), object) })
}

// UpdateStatus is Update for the status subresource.
func (s *Scenario) UpdateStatus(object client.Object, change func()) {
	s.T.Helper()
	s.retry(object, change, func() error { return s.Cluster.Client.Status().Update(s.T.Context(), object) })
}

func (s *Scenario) retry(object client.Object, change func(), write func() error) {
	s.T.Helper()
	s.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := s.Refresh(object); err != nil {
			return err
		}
		change()
		return write()
	})).To(Succeed())
}

// Await refreshes an object until check passes.
func (s *Scenario) Await(object client.Object, check func(g Gomega)) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		g.Expect(s.Refresh(object)).To(Succeed())
		check(g)
	}).Should(Succeed(), "%T %s", object, object.GetName())
}

// AwaitFinalizer waits until each object carries poolwarden's finalizer.
func (s *Scenario) AwaitFinalizer(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Await(object, func(g Gomega) { g.Expect(object.GetFinalizers()).To(ContainElement(v1alpha1.Finalizer)) })
	}
}

// AwaitGone waits until none of the objects exists.
func (s *Scenario) AwaitGone(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Eventually(s.Refresh).WithArguments(object).Should(MatchError(apierrors.IsNotFound, "NotFound"), "%T %s", object, object.GetName())
	}
}

// AwaitCondition waits until a Service, or a pool's PoolUsage, has a condition with a reason, and returns it.
func (s *Scenario) AwaitCondition(object client.Object, conditionType, reason string) (found metav1.Condition) {
	s.T.Helper()
	var conditions *[]metav1.Condition
	if service, ok := object.(*corev1.Service); ok {
		conditions = &service.Status.Conditions
	} else {
		poolUsage := PoolUsage(object)
		object, conditions = poolUsage, &poolUsage.Status.Conditions
	}
	s.Await(object, func(g Gomega) {
		condition := meta.FindStatusCondition(*conditions, conditionType)
		g.Expect(condition).To(HaveValue(HaveField("Reason", reason)), "%s in %v", conditionType, *conditions)
		found = *condition
	})
	return found
}

// Kubectl runs kubectl in the scenario's namespace, and returns what it printed.
func (s *Scenario) Kubectl(args ...string) string {
	s.T.Helper()
	out, err := s.Cluster.Kubectl(s.T.Context(), append([]string{"--namespace", s.Namespace}, args...)...)
	s.Expect(err).NotTo(HaveOccurred())
	return out
}

// Events returns the Events about an object that have a reason.
func (s *Scenario) Events(object client.Object, reason string) ([]corev1.Event, error) {
	var list corev1.EventList
	err := s.Cluster.Client.List(s.T.Context(), &list, client.InNamespace(object.GetNamespace()),
		client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "reason": reason})
	return list.Items, err
}

// PoolUsage returns an object that names a pool's PoolUsage.
func PoolUsage(pool client.Object) *v1alpha1.PoolUsage {
	return &v1alpha1.PoolUsage{ObjectMeta: metav1.ObjectMeta{Namespace: pool.GetNamespace(), Name: pool.GetName()}}
}
