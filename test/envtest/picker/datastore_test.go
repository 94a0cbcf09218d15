package picker_test

import (
	"fmt"
	"net/netip"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/poolwarden/poolwarden/datastore"
)

func TestSourcesAgree(t *testing.T) {
	w := newWorld(t)
	selectShadow := w.shadow()
	const extra = 110 // more than one slice holds
	for i := range extra {
		w.run(w.pod(fmt.Sprint("qwen-", i), "qwen", fmt.Sprint("198.51.100.", i+1)))
	}
	clientset := kubernetes.NewForConfigOrDie(cluster.Config)
	pods := datastore.NewPodSource(clientset, datastore.PodOptions{Namespace: w.key.Namespace})
	slices := datastore.NewSliceSource(clientset, datastore.SliceOptions{})
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, source := range []*datastore.Source{pods, slices} {
		source.Subscribe(func(key types.NamespacedName) {
			snapshot := source.Snapshot(key)
			for _, endpoint := range snapshot.Endpoints {
				if app := snapshot.Pool.Selector["app"]; !snapshot.Lagging && (app == "llama") != (len(endpoint.Name) == 1) {
					t.Errorf("the selector app=%s came with Pod %s", app, endpoint.Name)
				}
			}
		})
		source.SetPool(w.pool)
		running.Go(func() { source.Run(t.Context()) })
	}
	expectBoth := func(ready, total int) {
		t.Helper()
		w.Eventually(pods.Snapshot).WithArguments(w.key).Should(And(Not(BeNil()), HaveField("Ready", ready), HaveField("Total", total)))
		w.Eventually(func() string {
			return cmp.Diff(pods.Snapshot(w.key), slices.Snapshot(w.key), cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{}))
		}).Should(BeEmpty())
	}
	expectBoth(2, 2)

	w.patch(w.pod("a", "", ""), `{"metadata":{"finalizers":["example.com/slow"]}}`)
	w.Delete(w.pod("a", "", ""))
	expectBoth(1, 2)

	w.selectApp("qwen")
	pods.SetPool(w.pool)
	slices.SetPool(w.pool)
	selectShadow("qwen")
	w.Delete(w.pod("qwen-0", "", ""))
	w.patch(w.pod("qwen-1", "", ""), `{"metadata":{"labels":{"app":"debug"}}}`)
	expectBoth(extra-2, extra-2)
}
