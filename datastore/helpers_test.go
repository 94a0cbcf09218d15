package datastore

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const namespace = "models"

var llama = types.NamespacedName{Namespace: namespace, Name: "llama"}

// driven is a Source whose events come from the test, in the reflector's place.
type driven struct{ *Source }

var unusedClient = fake.NewSimpleClientset()

func drivenPods() driven { return driven{NewPodSource(unusedClient, PodOptions{})} }

func drivenSlices(zone string) driven {
	return driven{NewSliceSource(unusedClient, SliceOptions{Zone: zone})}
}

func (d driven) list(objects ...any) driven {
	_ = feed(d).Replace(objects, "")
	return d
}

func (d driven) put(object any)    { _ = feed(d).Update(object) }
func (d driven) delete(object any) { _ = feed(d).Delete(object) }

// expect compares llama's endpoints, written as "name addresses ports state".
func (d driven) expect(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, describe(d.Snapshot(llama).Endpoints), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("endpoints (-want +got):\n%s", diff)
	}
}

func describe(endpoints []Endpoint) (lines []string) {
	for _, e := range endpoints {
		state := map[[2]bool]string{{true, false}: "ready", {false, false}: "unready", {false, true}: "terminating"}[[2]bool{e.Ready, e.Terminating}]
		lines = append(lines, fmt.Sprint(e.Name, " ", e.Addresses, " ", e.Ports, " ", state))
	}
	return lines
}

func llamaPool(ports ...inferencev1.PortNumber) *inferencev1.InferencePool {
	pool := fixture.Pool(namespace, llama.Name, "")
	for _, port := range ports {
		pool.Spec.TargetPorts = append(pool.Spec.TargetPorts, inferencev1.Port{Number: port})
	}
	return pool
}

func llamaPod(name, address string) *corev1.Pod {
	return fixture.Pod(namespace, name, llama.Name, address)
}

// sliceOf returns a slice of a pool's shadow Service.
func sliceOf(pool *inferencev1.InferencePool, name string, endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace, Name: name, Labels: map[string]string{
			v1alpha1.RoleLabel:           v1alpha1.RoleShadow,
			v1alpha1.SelectorHashLabel:   v1alpha1.SelectorHash(pool.Spec.Selector.MatchLabels),
			discoveryv1.LabelServiceName: v1alpha1.ShadowServiceName(pool.Name),
		}},
		Endpoints: endpoints,
	}
}

func listed(pod, address string, ready bool) discoveryv1.Endpoint {
	return discoveryv1.Endpoint{
		Addresses:  []string{address},
		TargetRef:  &corev1.ObjectReference{Kind: "Pod", Name: pod},
		Conditions: discoveryv1.EndpointConditions{Ready: &ready},
	}
}

// eachSource runs a test for both sources. member returns the object that makes a ready Pod one of llama's.
func eachSource(t *testing.T, test func(t *testing.T, source driven, member func(pod, address string) any)) {
	t.Helper()
	t.Run("pods", func(t *testing.T) {
		test(t, drivenPods(), func(pod, address string) any { return llamaPod(pod, address) })
	})
	t.Run("slices", func(t *testing.T) {
		test(t, drivenSlices(""), func(pod, address string) any { return sliceOf(llamaPool(), pod, listed(pod, address, true)) })
	})
}
