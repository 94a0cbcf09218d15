// Package picker_test runs pickers, and the datastore behind ours, against a real control plane.
package picker_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
	"github.com/poolwarden/poolwarden/test/scenario"
)

var cluster *controlplane.Cluster

func TestMain(m *testing.M) {
	scenario.Main(m, controlplane.Options{CRDs: []string{"inferencepools"}}, func(ctx context.Context, c *controlplane.Cluster) (func() error, error) {
		cluster = c
		return nil, c.Client.Create(ctx, fixture.Node())
	})
}

// world is a namespace with the pool "llama" and its ready Pods "a" and "b".
type world struct {
	*scenario.Scenario

	pool *inferencev1.InferencePool
	key  types.NamespacedName
}

const endpointA, endpointB = "192.0.2.1:8000", "192.0.2.2:8000"

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{Scenario: scenario.New(t, cluster)}
	w.pool = fixture.Pool(w.Namespace, "llama", "llama-epp")
	w.key = client.ObjectKeyFromObject(w.pool)
	w.Create(w.pool)
	w.run(w.pod("a", "llama", "192.0.2.1"))
	w.run(w.pod("b", "llama", "192.0.2.2"))
	return w
}

func (w *world) patch(object client.Object, patch string) {
	w.T.Helper()
	w.Expect(cluster.Client.Patch(w.T.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

func (w *world) pod(name, app, address string) *corev1.Pod {
	return fixture.Pod(w.key.Namespace, name, app, address)
}

func (w *world) run(pod *corev1.Pod) {
	w.T.Helper()
	w.Expect(fixture.RunPod(w.T.Context(), cluster.Client, pod)).To(Succeed())
}

// shadow stands in for the operator, and returns a function that changes the Service's selector.
func (w *world) shadow() (selectApp func(app string)) {
	service := fixture.Service(w.key.Namespace, v1alpha1.ShadowServiceName(w.key.Name))
	service.Labels = map[string]string{v1alpha1.RoleLabel: v1alpha1.RoleShadow}
	service.Spec.ClusterIP = corev1.ClusterIPNone
	w.Create(service)
	selectApp = func(app string) {
		hash := v1alpha1.SelectorHash(map[string]string{fixture.AppLabel: app})
		w.patch(service, fmt.Sprintf(`{"metadata":{"labels":{%q:%q}},"spec":{"selector":{"app":%q}}}`, v1alpha1.SelectorHashLabel, hash, app))
	}
	selectApp("llama")
	return selectApp
}

func (w *world) selectApp(app string) {
	w.T.Helper()
	w.patch(w.pool, fmt.Sprintf(`{"spec":{"selector":{"matchLabels":{"app":%q}}}}`, app))
}

func (w *world) start(options pickertest.Options) *pickertest.Picker {
	w.T.Helper()
	options.Pool = w.key
	picker, err := pickertest.Start(w.T.Context(), cluster, options)
	w.Expect(err).NotTo(HaveOccurred())
	w.T.Cleanup(func() {
		defer picker.Close()
		if options.Program == pickertest.Poolwarden {
			w.Expect(picker.Stop()).To(Succeed())
		}
	})
	return picker
}

// expectPicks waits until a round of picks reaches exactly the given endpoints.
func (w *world) expectPicks(picker *pickertest.Picker, endpoints ...string) {
	w.T.Helper()
	w.Eventually(func() ([]string, error) {
		picked := sets.New[string]()
		for range 20 {
			destination, err := picker.Pick(w.T.Context())
			if err != nil {
				return nil, err
			}
			picked.Insert(destination)
		}
		return slices.Collect(maps.Keys(picked)), nil
	}).Should(ConsistOf(endpoints))
}

// losesNoPick picks without pause while during runs.
func (w *world) losesNoPick(picker *pickertest.Picker, during func()) {
	w.T.Helper()
	done := make(chan struct{})
	var traffic sync.WaitGroup
	defer traffic.Wait()
	defer close(done)
	traffic.Go(func() {
		for picks := 0; ; picks++ {
			if _, err := picker.Pick(w.T.Context()); err != nil {
				w.T.Errorf("lost a pick after %d: %v", picks, err)
				return
			}
			select {
			case <-done:
				return
			default:
			}
		}
	})
	during()
}
