package admission

import (
	"context"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/pickertest"
)

// repeat runs each step over and over in the background. The function that it
// returns waits for so many more rounds, stops, and returns the first error.
func (s *story) repeat(steps ...func(context.Context) error) (finish func(rounds int64) error) {
	group, ctx := errgroup.WithContext(s.T.Context())
	var remaining atomic.Int64
	remaining.Store(1 << 62)
	for _, step := range steps {
		group.Go(func() (err error) {
			for err == nil && ctx.Err() == nil && remaining.Add(-1) >= 0 {
				err = step(ctx)
			}
			return err
		})
	}
	return func(rounds int64) error {
		remaining.Store(rounds)
		return group.Wait()
	}
}

func TestARefusedDeleteLosesNoPick(t *testing.T) {
	s := together(t)
	m := s.deploy(s.newModel())
	s.Expect(fixture.RunPod(t.Context(), cluster.Client, fixture.Pod(s.Namespace, "server", m.pool.Name, "192.0.2.1"))).To(Succeed())
	picker, err := pickertest.Start(t.Context(), cluster, pickertest.Options{Program: pickertest.LWEPP, Pool: client.ObjectKeyFromObject(m.pool)})
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(picker.Close)
	s.Eventually(picker.Pick).WithContext(t.Context()).Should(Equal("192.0.2.1:8000"))

	finish := s.repeat(func(ctx context.Context) error {
		_, err := picker.Pick(ctx)
		return err
	})
	s.refused(s.alice.delete(m.pool))
	s.refused(s.alice.delete(m.pool, foreground))
	s.refused(s.alice.delete(m.service, foreground))
	s.AwaitCondition(m.pool, v1alpha1.ConditionDeletionBlocked, v1alpha1.ReasonRefused)
	s.Expect(finish(100)).To(Succeed())

	// A finalizer alone does lose them, as the warning says.
	s.setMode(v1alpha1.ModeHold, m.pool)
	s.warned(s.alice.delete(m.pool), "its traffic may stop now")
	s.Eventually(func() error {
		_, err := picker.Pick(t.Context())
		return err
	}).Should(HaveOccurred())
}
