//go:build e2e

package e2e_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/poolwarden/poolwarden/test/e2e/harness"
)

func TestModelRollsAndScalesUnderTraffic(t *testing.T) {
	t.Parallel()
	s := harness.New(t, cluster)
	model := s.Deploy("llama", harness.WithReplicas(2))
	traffic := s.Traffic(model.Route)

	s.Run("kubectl", "scale", "deployment/llama", "--replicas=1")
	s.AwaitRollout(model.Servers)
	before, err := s.Request(model.Route)
	s.Expect(err).NotTo(HaveOccurred())
	s.Restart(model.Servers)
	s.Expect(s.Request(model.Route)).NotTo(Equal(before))
	traffic.ExpectNoLoss()
}
