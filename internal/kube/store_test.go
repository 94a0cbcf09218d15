package kube

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// fedStore is a running store of pools, whose lists and events the test supplies.
type fedStore struct {
	*WithT
	*Store

	lists  chan *inferencev1.InferencePoolList
	events chan watch.Event
}

func newFedStore(t *testing.T) fedStore {
	t.Helper()
	s := fedStore{WithT: NewWithT(t), lists: make(chan *inferencev1.InferencePoolList), events: make(chan watch.Event)}
	s.SetDefaultEventuallyTimeout(time.Minute)
	s.Store = newStore(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			select {
			case list := <-s.lists:
				return list, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		},
		WatchFuncWithContext: func(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
			if options.SendInitialEvents != nil {
				return nil, errors.New("lists are not streamed here")
			}
			return watch.NewProxyWatcher(s.events), nil
		},
	}, kinds.PoolKind, kinds.PoolKind.Summarize)
	go s.Run(t.Context())
	return s
}

func (s fedStore) answerList(version string, pools ...*inferencev1.InferencePool) {
	list := &inferencev1.InferencePoolList{ListMeta: metav1.ListMeta{ResourceVersion: version}}
	for _, pool := range pools {
		list.Items = append(list.Items, *pool)
	}
	s.lists <- list
	s.Eventually(s.Reached).WithArguments(version).Should(BeTrue())
}

func poolAt(version int, namespace, name, picker string) *inferencev1.InferencePool {
	pool := fixture.Pool(namespace, name, picker)
	pool.ResourceVersion = strconv.Itoa(version)
	return pool
}

func pickerRef(name string) kinds.Ref { return kinds.ServiceKind.Ref("models", name) }

func named(name string) OmegaMatcher { return HaveField("Name", name) }

func TestAStoreFindsSummariesByNameNamespaceAndEdge(t *testing.T) {
	s := newFedStore(t)
	s.Expect(s.Synced()).NotTo(BeClosed())
	s.answerList("3", poolAt(1, "models", "blue", "a"), poolAt(2, "models", "green", "b"), poolAt(3, "other", "red", "a"))
	s.Eventually(s.Synced()).Should(BeClosed())

	s.Expect(s.Get(types.NamespacedName{Namespace: "models", Name: "blue"})).To(HaveField("Picker.Name", "a"))
	s.Expect(s.Get(types.NamespacedName{Namespace: "other", Name: "blue"})).To(BeNil())
	s.Expect(s.List("models")).To(ConsistOf(named("blue"), named("green")))
	s.Expect(s.List(metav1.NamespaceAll)).To(HaveLen(3))
	s.Expect(s.Linked(pickerRef("a"))).To(ConsistOf(named("blue")))
	s.Expect(s.Linked(pickerRef("a"), pickerRef("a"), pickerRef("b"))).To(ConsistOf(named("blue"), named("green")))
}

func TestAVersionIsReachedOnlyOnceItIsInTheStore(t *testing.T) {
	s := newFedStore(t)
	s.Expect(s.Reached("1")).To(BeFalse(), "before the first list")
	s.answerList("9")
	s.Expect(s.Reached("10")).To(BeFalse(), "versions compare as numbers")
	s.Expect(s.Reached("")).To(BeFalse())

	for version := 10; version < 500; version++ {
		pool := poolAt(version, "models", "blue", "a")
		s.events <- watch.Event{Type: watch.Modified, Object: pool}
		if s.Reached(pool.ResourceVersion) {
			s.Expect(s.List("models")).To(ConsistOf(HaveField("ResourceVersion", pool.ResourceVersion)))
		}
	}
	s.Eventually(s.Reached).WithArguments("499").Should(BeTrue())
}

func TestAnEdgeThatIsMovingIsNeverMissed(t *testing.T) {
	s := newFedStore(t)
	s.answerList("1", poolAt(1, "models", "blue", "a"))
	const moves = 2000
	go func() {
		for version := 2; version <= moves; version++ {
			s.events <- watch.Event{Type: watch.Modified, Object: poolAt(version, "models", "blue", []string{"a", "b"}[version%2])}
		}
	}()
	for !s.Reached(strconv.Itoa(moves)) {
		s.Expect(s.Linked(pickerRef("a"), pickerRef("b"))).To(HaveLen(1))
	}
}

func TestAStoreReportsADeleteThatItsWatchMissed(t *testing.T) {
	s := newFedStore(t)
	s.answerList("1", poolAt(1, "models", "blue", "a"))
	changes := make(chan []kinds.Node, 10)
	s.OnChange(func(before, after kinds.Node) { changes <- []kinds.Node{before, after} })
	s.Eventually(changes).Should(Receive(HaveExactElements(BeNil(), named("blue"))))

	s.events <- watch.Event{Type: watch.Modified, Object: poolAt(2, "models", "blue", "b")}
	s.Eventually(changes).Should(Receive(HaveExactElements(HaveField("Picker.Name", "a"), HaveField("Picker.Name", "b"))))

	s.events <- watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
	s.answerList("5")
	s.Eventually(changes).Should(Receive(HaveExactElements(HaveField("Picker.Name", "b"), BeNil())))
	s.Expect(s.Linked(pickerRef("b"))).To(BeEmpty())
}

func TestOnlyTheFirstListingIsNotALaterChange(t *testing.T) {
	s := newFedStore(t)
	changes := make(chan kinds.Node, 10)
	s.OnLaterChange(func(_, after kinds.Node) { changes <- after })
	s.answerList("1", poolAt(1, "models", "blue", "a"))
	s.events <- watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
	s.answerList("5", poolAt(4, "models", "green", "b"))
	s.Expect([]kinds.Node{<-changes, <-changes}).To(ConsistOf(BeNil(), named("green")))
}
