package bench

import (
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// guard is something that holds an object until its user goes.
type guard struct {
	// operated is set if poolwarden runs.
	operated   bool
	held, user func(l *lab, i int) client.Object
	list       client.ObjectList
	// release is what the client does, after deleting the user, for the object to go.
	release func(l *lab, i int) error
}

// heldPool carries the finalizer from the start, as a claim does.
func heldPool(l *lab, i int) client.Object {
	pool := fixture.Annotated(fixture.Pool(l.Namespace, name("held", i), ""), v1alpha1.ProtectionAnnotation, "hold")
	pool.Finalizers = []string{v1alpha1.Finalizer}
	return pool
}

func routeTo(l *lab, i int) client.Object {
	return fixture.HTTPRoute(l.Namespace, name("user", i), heldPool(l, i))
}

var (
	poolwarden = guard{held: heldPool, user: routeTo, list: &inferencev1.InferencePoolList{}, operated: true}

	floor = guard{held: heldPool, user: routeTo, list: &inferencev1.InferencePoolList{}, release: func(l *lab, i int) error {
		return l.client.Patch(l.ctx, heldPool(l, i), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
	}}

	pvcProtection = guard{
		list: &corev1.PersistentVolumeClaimList{},
		held: func(l *lab, i int) client.Object {
			return &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: name("held", i)},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
				},
			}
		},
		user: func(l *lab, i int) client.Object {
			pod := fixture.Pod(l.Namespace, name("user", i), "user", address(i))
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name("held", i)},
			}}}
			return pod
		},
	}
)

// hold creates users, and deletes the objects of the first few, which then stay. The operator
// starts only once they exist, which keeps them from passing through its webhooks one by one.
func (g guard) hold(l *lab, users, held int) (stop func()) {
	l.createEach(held, func(i int) client.Object { return g.held(l, i) })
	l.createEach(users, func(i int) client.Object { return g.user(l, i) })
	pprof := l.newProfiler()
	var operator *controlplane.Operator
	if g.operated {
		operator = l.operate(pprof.flag())
		l.T.Cleanup(operator.Kill)
	}
	l.rest()
	l.each(held, func(i int) error { return l.client.Delete(l.ctx, g.held(l, i)) })
	l.rest()
	l.each(held, func(i int) error { return l.Refresh(g.held(l, i)) }) // All are still there.
	if operator == nil {
		return func() {}
	}
	stopProfile := l.profile(pprof, name("release", held))
	return func() {
		stopProfile()
		l.rest() // The next operator should have nothing to tidy up.
		l.dismiss(operator)
	}
}

func (g guard) letGo(l *lab, i int) error {
	if err := l.client.Delete(l.ctx, g.user(l, i)); err != nil || g.release == nil {
		return err
	}
	return g.release(l, i)
}

// oneAtATime returns the p50 of each run. Each deletes some of the users, and there are that many halfway through.
func (g guard) oneAtATime(b *testing.B, users int) (p50 []time.Duration) {
	b.Helper()
	samples := make([]time.Duration, sized(30))
	held := *runs * len(samples)
	inLab(b, func(l *lab) {
		l.skipRouteValidation()
		defer g.hold(l, max(held, sized(users)+held/2), held)()
		changes := l.watch(g.list)
		defer changes.Stop()
		for run := range *runs {
			for i := range samples {
				samples[i] = timed(func() {
					l.Expect(g.letGo(l, run*len(samples)+i)).To(Succeed())
					l.await(changes, 1, deleted)
				})
				time.Sleep(130 * time.Millisecond) // out of step with the API server's 100 ms tick
			}
			p50 = append(p50, percentile(samples, 50))
		}
	})
	return p50
}

// allAtOnce returns the time of each run.
func (g guard) allAtOnce(b *testing.B, n int) (took []time.Duration) {
	b.Helper()
	inLab(b, func(l *lab) {
		l.skipRouteValidation()
		for range *runs {
			l = l.nextDoor()
			stop := g.hold(l, n, n)
			changes := l.watch(g.list)
			took = append(took, timed(func() {
				var gone sync.WaitGroup
				defer gone.Wait()
				gone.Go(func() { l.await(changes, n, deleted) })
				l.each(n, func(i int) error { return g.letGo(l, i) })
			}))
			changes.Stop()
			stop()
		}
	})
	return took
}

func compareRuns(work string, ours []time.Duration, peer string, theirs []time.Duration, goal target) {
	for run := range ours {
		compare(work, ours[run], peer, theirs[run], goal)
	}
}

func BenchmarkRelease(b *testing.B) {
	const work = "Last route deleted until the pool is gone, 1,000 routes, p50"
	ours := poolwarden.oneAtATime(b, 1000)
	compareRuns(work, ours, "PVC protection", pvcProtection.oneAtATime(b, 1000), atMost(0.5))
	compareRuns(work, ours, "the floor", floor.oneAtATime(b, 1000), atMost(1.5))
	compareRuns(work, ours, "itself with 100 routes", poolwarden.oneAtATime(b, 100), atMost(1.3))
}

func BenchmarkMassRelease(b *testing.B) {
	n := sized(1000)
	const work = "1,000 held pools released at once"
	ours := poolwarden.allAtOnce(b, n)
	compareRuns(work, ours, "PVC protection", pvcProtection.allAtOnce(b, n), atMost(0.9))
	compareRuns(work, ours, "the floor", floor.allAtOnce(b, n), noTarget)
}
