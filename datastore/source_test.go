package datastore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestLifeOfAPool(t *testing.T) {
	eachSource(t, func(t *testing.T, source driven, member func(pod, address string) any) {
		t.Helper()
		g := NewWithT(t)
		source.list().put(member("a", "192.0.2.1")) // before its pool
		source.SetPool(llamaPool(8001, 8002, 8003, 8004, 8005, 8006, 8007))
		source.expect(t, "a [192.0.2.1] [8000 8001 8002 8003 8004 8005 8006 8007] ready")

		held := llamaPool()
		held.DeletionTimestamp = &metav1.Time{}
		source.SetPool(held)
		source.expect(t, "a [192.0.2.1] [8000] ready")
		g.Expect(source.Snapshot(llama).Pool.Terminating).To(BeTrue())

		source.list(member("b", "192.0.2.2")) // a went while no watch was open
		source.expect(t, "b [192.0.2.2] [8000] ready")

		source.DeletePool(llama)
		g.Expect(source.Snapshot(llama)).To(BeNil())

		reborn := llamaPool()
		reborn.UID = "second"
		source.SetPool(reborn)
		source.expect(t, "b [192.0.2.2] [8000] ready")
		g.Expect(source.Snapshot(llama).Pool.UID).To(BeEquivalentTo("second"))
	})
}

func TestOnlyRealChangesAreAnnounced(t *testing.T) {
	eachSource(t, func(t *testing.T, source driven, member func(pod, address string) any) {
		t.Helper()
		g := NewWithT(t)
		var changes int
		cancel := source.Subscribe(func(pool types.NamespacedName) {
			g.Expect(pool).To(Equal(llama))
			source.DeletePool(types.NamespacedName{Name: "absent"}) // a subscriber may call back
			changes++
		})
		source.SetPool(llamaPool())
		g.Expect(source.Snapshot(llama)).To(BeNil(), "before the first listing")
		g.Expect(source.Synced()).NotTo(BeClosed())
		source.list(member("a", "192.0.2.1"))
		g.Expect(source.Synced()).To(BeClosed())
		g.Expect(changes).To(Equal(1))

		unrelated := member("web", "192.0.2.9").(metav1.Object)
		unrelated.SetLabels(map[string]string{fixture.AppLabel: "web"})
		source.put(unrelated)
		source.delete(unrelated)
		source.put(fixture.Annotated(member("a", "192.0.2.1").(metav1.Object), "note", "new"))
		source.SetPool(fixture.Annotated(llamaPool(), "note", "new"))
		source.list(member("a", "192.0.2.1"))
		g.Expect(changes).To(Equal(1))

		source.put(member("b", "192.0.2.2"))
		source.DeletePool(llama)
		cancel()
		source.SetPool(llamaPool())
		g.Expect(changes).To(Equal(3))
	})
}

func TestReadTakesNoLockAndAllocatesNothing(t *testing.T) {
	g := NewWithT(t)
	source := drivenPods().list(llamaPod("a", "192.0.2.1"))
	source.SetPool(llamaPool())
	source.mu.Lock()
	defer source.mu.Unlock()
	var snapshot *Snapshot
	g.Expect(testing.AllocsPerRun(100, func() { snapshot = source.Snapshot(llama) })).To(BeZero())
	g.Expect(snapshot.Ready).To(Equal(1))
}

func TestSelectorEditsRacingChurnMixOnlyWhenLagging(t *testing.T) {
	selecting := func(app string) *inferencev1.InferencePool {
		pool := llamaPool()
		pool.Spec.Selector.MatchLabels[fixture.AppLabel] = inferencev1.LabelValue(app)
		return pool
	}
	for name, test := range map[string]struct {
		source driven
		member func(app string, i int) any
	}{
		"pods": {drivenPods(), func(app string, i int) any { return fixture.Pod(namespace, app, app, fmt.Sprint("192.0.2.", i%200)) }},
		"slices": {drivenSlices(""), func(app string, i int) any {
			return sliceOf(selecting(app), "s", listed(app, fmt.Sprint("192.0.2.", i%200), true))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			source, apps := test.source.list(), []string{"blue", "green"}
			source.SetPool(selecting("blue"))
			var racers sync.WaitGroup
			for _, step := range []func(i int){
				func(i int) { source.SetPool(selecting(apps[i%2])) },
				func(i int) { source.put(test.member(apps[i%2], i)) },
			} {
				racers.Go(func() {
					for i := range 5000 {
						step(i)
						if s := source.Snapshot(llama); s.Total > 1 || s.Total == 1 && s.Lagging == (s.Endpoints[0].Name == s.Pool.Selector[fixture.AppLabel]) {
							t.Errorf("selector %v with endpoints %v", s.Pool.Selector, describe(s.Endpoints))
							return
						}
					}
				})
			}
			racers.Wait()
			source.expect(t, "green [192.0.2.199] [8000] ready")
		})
	}
}

func TestFailedListingIsRetried(t *testing.T) {
	g := NewWithT(t)
	client := fake.NewSimpleClientset(llamaPod("a", "192.0.2.1"))
	var lists atomic.Int32
	client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		return lists.Add(1) == 1, nil, errors.New("etcd is away")
	})
	source := NewPodSource(client, PodOptions{})
	source.SetPool(llamaPool())
	go source.Run(t.Context())

	g.Expect(source.Wait(t.Context(), llama, func(s *Snapshot) bool { return s != nil })).To(HaveField("Ready", 1))
	g.Expect(lists.Load()).To(BeEquivalentTo(2))
}

func TestWaitEndsWithItsContext(t *testing.T) {
	g := NewWithT(t)
	source := drivenPods()
	ctx, cancel := context.WithCancel(t.Context())
	_, err := source.Wait(ctx, llama, func(*Snapshot) bool { cancel(); return false })
	g.Expect(err).To(MatchError(context.Canceled))
	g.Expect(source.subscribers.list).To(BeEmpty())
}
