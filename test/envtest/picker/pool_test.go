package picker_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

func TestHeldDeleteLosesNoPick(t *testing.T) {
	for _, source := range []string{"pods", "slices"} {
		t.Run(source, func(t *testing.T) {
			w, ctx := newWorld(t), t.Context()
			w.shadow()
			w.patch(w.pool, `{"metadata":{"finalizers":["example.com/hold"]}}`)
			options := pickertest.Options{Program: pickertest.Poolwarden, Args: []string{"--endpoint-source=" + source}}
			picker := w.start(options)
			w.expectPicks(picker, endpointA, endpointB)

			w.losesNoPick(picker, func() {
				w.Delete(w.pool)
				// Seeing the new port shows that the picker has seen the deletion timestamp before it.
				w.patch(w.pool, `{"spec":{"targetPorts":[{"number":8001}]}}`)
				w.run(w.pod("c", "llama", "192.0.2.3"))
				w.expectPicks(picker, "192.0.2.1:8001", "192.0.2.2:8001", "192.0.2.3:8001")
			})
			w.Expect(w.start(options).Pick(ctx)).To(HaveSuffix(":8001"), "a picker that starts while the pool is held")

			w.patch(w.pool, `{"metadata":{"finalizers":null}}`)
			w.Eventually(func() error { _, err := picker.Pick(ctx); return err }).Should(MatchError(pickertest.ErrUnavailable))
			w.Eventually(picker.Probes.Health).WithArguments(ctx, "readiness").Should(Equal(healthv1.HealthCheckResponse_NOT_SERVING))

			w.Create(fixture.Pool(w.key.Namespace, w.key.Name, ""))
			w.expectPicks(picker, endpointA, endpointB, "192.0.2.3:8000")
		})
	}
}

func TestPodWatchIsRenewedWithTheSelector(t *testing.T) {
	w := newWorld(t)
	w.run(w.pod("c", "qwen", "192.0.2.3"))
	proxy, err := controlplane.NewProxy(cluster.Config)
	w.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(proxy.Close)
	var open sync.Map // the Pod requests under way, and their selectors
	selectors := func() (selectors []string) {
		for _, selector := range open.Range {
			selectors = append(selectors, selector.(string))
		}
		return selectors
	}
	slow := make(chan struct{})
	proxy.Intercept(func(call controlplane.Request, rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if selector := r.URL.Query().Get("labelSelector"); call.Resource == "pods" {
			open.Store(r, selector)
			defer open.Delete(r)
			if selector != "app=llama" {
				select {
				case <-slow:
				case <-r.Context().Done():
				}
			}
		}
		next.ServeHTTP(rw, r)
	})
	picker := w.start(pickertest.Options{Program: pickertest.Poolwarden, Config: proxy.Config})
	w.Eventually(selectors).Should(ConsistOf("app=llama"))

	w.losesNoPick(picker, func() {
		w.selectApp("typo")
		w.Eventually(selectors).Should(ConsistOf("app=llama", "app=typo"))
		w.selectApp("llama")
		w.Eventually(selectors).Should(ConsistOf("app=llama"))

		w.selectApp("qwen")
		w.Eventually(selectors).Should(ConsistOf("app=llama", "app=qwen"))
		w.expectPicks(picker, endpointA, endpointB)
		close(slow)
		w.expectPicks(picker, "192.0.2.3:8000")
	})
	w.Eventually(selectors).Should(ConsistOf("app=qwen"))
}

func TestZoneLimitsPicks(t *testing.T) {
	w := newWorld(t)
	node := fixture.Node()
	node.Name, node.Labels = w.key.Namespace, map[string]string{corev1.LabelTopologyZone: "east"}
	w.Create(node)
	w.shadow()
	picker := w.start(pickertest.Options{Program: pickertest.Poolwarden, Plaintext: true, Args: []string{"--endpoint-source=slices", "--zone=east"}})
	w.Expect(picker.Pick(t.Context())).Error().To(MatchError(pickertest.ErrUnavailable))

	pod := w.pod("c", "llama", "192.0.2.3")
	pod.Spec.NodeName = node.Name
	w.run(pod)
	w.expectPicks(picker, "192.0.2.3:8000")
}

func TestSampleGrantsEnough(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	w.Expect(cluster.Kubectl(ctx, "label", "namespace", w.key.Namespace, "pod-security.kubernetes.io/warn=restricted")).Error().NotTo(HaveOccurred())
	w.Expect(cluster.Kubectl(ctx, "apply", "--warnings-as-errors", "-n", w.key.Namespace, "-k", controlplane.Path("config", "samples", "picker"))).Error().NotTo(HaveOccurred())
	args, err := cluster.Kubectl(ctx, "get", "-n", w.key.Namespace, "deployment/llama-epp", "-o", "jsonpath={.spec.template.spec.containers[0].args[*]}")
	w.Expect(err).NotTo(HaveOccurred())
	account, err := cluster.ServiceAccount(ctx, w.key.Namespace, "llama-epp")
	w.Expect(err).NotTo(HaveOccurred())

	picker := w.start(pickertest.Options{Program: pickertest.Poolwarden, Config: account, Args: strings.Fields(args)[1:]})
	w.run(w.pod("c", "llama", "192.0.2.3"))
	w.expectPicks(picker, endpointA, endpointB, "192.0.2.3:8000")
}
