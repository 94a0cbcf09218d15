package envtest

import (
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// expectBackoff plays a controller that undoes our writes as it sees them.
// undo reports whether there was something to undo.
func expectBackoff[O client.Object](s *test, list client.ObjectList, undo func(O) bool) {
	s.T.Helper()
	changes, err := cluster.Client.Watch(s.T.Context(), list, client.InNamespace(s.Namespace))
	s.Expect(err).NotTo(HaveOccurred())
	var rival sync.WaitGroup
	defer rival.Wait()
	defer changes.Stop()
	var rounds [4]time.Time
	done := make(chan struct{})
	rival.Go(func() {
		round := 0
		for change := range changes.ResultChan() {
			if object, ok := change.Object.(O); ok && undo(object) {
				rounds[round] = time.Now()
				if round++; round == len(rounds) {
					close(done)
					return
				}
			}
		}
	})
	s.Eventually(done).Should(BeClosed())
	// The last two waits are 2 and 4 seconds at least, where a fight takes milliseconds.
	s.Expect(rounds[3].Sub(rounds[1])).To(BeNumerically(">", 2500*time.Millisecond))
}

func TestContestedWritesBackOff(t *testing.T) {
	operate(t)

	inParallel(t, "a picker's owner resets its labels", func(s *test) {
		s.protectedPool()
		expectBackoff(s, &corev1.ServiceList{}, func(service *corev1.Service) bool {
			labelled := service.Labels[v1alpha1.RoleLabel] == v1alpha1.RolePicker
			service.Labels = nil
			return labelled && cluster.Client.Update(s.T.Context(), service) == nil
		})
	})

	inParallel(t, "something resets a field of the shadow Service", func(s *test) {
		s.protectedPool()
		expectBackoff(s, &corev1.ServiceList{}, func(service *corev1.Service) bool {
			repaired := service.Labels[v1alpha1.RoleLabel] == v1alpha1.RoleShadow && !service.Spec.PublishNotReadyAddresses
			service.Spec.PublishNotReadyAddresses = true
			return repaired && cluster.Client.Update(s.T.Context(), service) == nil
		})
	})
}

func TestAWriteThatKeepsConflictingIsLogged(t *testing.T) {
	o, s := operate(t, "-v=0"), newTest(t)
	o.Intercept(func(call controlplane.Request, w http.ResponseWriter, r *http.Request, next http.Handler) {
		if call.Namespace == s.Namespace && call.Verb == "patch" && call.Resource == "inferencepools" {
			http.Error(w, "another writer was first", http.StatusConflict)
			return
		}
		next.ServeHTTP(w, r)
	})
	pool := fixture.Pool(s.Namespace, "llama", "")
	s.Create(pool)
	s.Eventually(o.logged).WithArguments("Still trying", s.Namespace+"/llama", "conflict").ShouldNot(BeEmpty())
	o.Intercept(nil)
	s.AwaitFinalizer(pool)
}
