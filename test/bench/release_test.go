package bench

import (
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
	"github.com/poolwarden/poolwarden/test/fixture"
)

// guard is something that holds an object until its user goes.
type guard struct {
	start      func(l *lab) (stop func())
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
	poolwarden = guard{held: heldPool, user: routeTo, list: &inferencev1.InferencePoolList{}, start: func(l *lab) func() { return l.operate().Kill }}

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

// measure holds the objects of the first few users, and gives work a way to let each go.
func (g guard) measure(b *testing.B, users, held int, work func(l *lab, letGo func(i int) error)) {
	b.Helper()
	inLab(b, func(l *lab) {
		l.createEach(held, func(i int) client.Object { return g.held(l, i) })
		l.createEach(users, func(i int) client.Object { return g.user(l, i) })
		if g.start != nil {
			defer g.start(l)()
		}
		l.rest()
		l.each(held, func(i int) error { return l.client.Delete(l.ctx, g.held(l, i)) })
		l.rest()
		l.each(held, func(i int) error { return l.Refresh(g.held(l, i)) }) // all are still there
		work(l, func(i int) error {
			if err := l.client.Delete(l.ctx, g.user(l, i)); err != nil || g.release == nil {
				return err
			}
			return g.release(l, i)
		})
	})
}

func (g guard) oneAtATime(b *testing.B, users int) time.Duration {
	b.Helper()
	samples := make([]time.Duration, 50)
	g.measure(b, users+len(samples)/2, len(samples), func(l *lab, letGo func(int) error) {
		changes := l.watch(g.list)
		for i := range samples {
			samples[i] = timed(func() {
				l.Expect(letGo(i)).To(Succeed())
				l.await(changes, 1, deleted)
			})
			time.Sleep(130 * time.Millisecond) // out of step with the API server's 100 ms tick
		}
	})
	return percentile(samples, 50)
}

func (g guard) allAtOnce(b *testing.B, n int) (took time.Duration) {
	b.Helper()
	g.measure(b, n, n, func(l *lab, letGo func(int) error) {
		changes, gone := l.watch(g.list), make(chan struct{})
		took = timed(func() {
			go func() {
				defer close(gone)
				l.await(changes, n, deleted)
			}()
			l.each(n, letGo)
			<-gone
		})
	})
	return took
}

func BenchmarkRelease(b *testing.B) {
	const work = "Last route deleted until the pool is gone, 1,000 routes, p50"
	ours := poolwarden.oneAtATime(b, 1000)
	compare(work, ours, "PVC protection", pvcProtection.oneAtATime(b, 1000), 0.5)
	compare(work, ours, "the floor", floor.oneAtATime(b, 1000), 1.5)
	compare(work, ours, "itself with 100 routes", poolwarden.oneAtATime(b, 100), 1.3)
}

func BenchmarkMassRelease(b *testing.B) {
	compare("1,000 held pools released at once", poolwarden.allAtOnce(b, 1000), "PVC protection", pvcProtection.allAtOnce(b, 1000), 1)
}
