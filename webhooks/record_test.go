package webhooks

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// The admission suite sees the other traces. Its API server keeps no audit log.
func TestTheAuditAnnotation(t *testing.T) {
	g := NewWithT(t)
	server, err := kube.Connect(&rest.Config{}) // The cache is never started.
	g.Expect(err).NotTo(HaveOccurred())
	h := &Handlers{
		Events:  events.NewRecorder(t.Context(), fake.NewClientset().CoreV1()),
		Metrics: metrics.New(evidence.NewCache(server), policy.Policy{}, &health.State{}),
	}
	annotations := func(verdict policy.Verdict, dryRun bool) map[string]string {
		var review admission.Request
		review.DryRun = &dryRun
		pool := kinds.Object{Ref: kinds.PoolKind.Ref("models", "llama")}
		return h.respondOnRecord(t.Context(), review, verdict, entryFor(review, pool, policy.Delete, verdict, "it is in use")).AuditAnnotations
	}
	for reason, verdict := range map[string]policy.Verdict{
		events.DeletionRefused:     {Outcome: policy.Refuse},
		events.DeletionUnprotected: {Outcome: policy.Allow, Unprotected: true},
		events.PathCut:             {Outcome: policy.Allow, Excused: true},
	} {
		g.Expect(annotations(verdict, false)).To(Equal(map[string]string{"record": reason}))
		g.Expect(annotations(verdict, true)).To(BeEmpty())
	}
	g.Expect(annotations(policy.Verdict{Outcome: policy.Hold}, false)).To(BeEmpty())
}
