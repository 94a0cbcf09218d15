package bench

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// strictPath deploys a model, and waits until its servers are guarded.
func (l *lab) strictPath() *fixture.Path {
	p := fixture.NewPath(l.Namespace)
	for _, object := range p.Objects() {
		l.Expect(fixture.CreateWithStatus(l.ctx, l.client, object)).To(Succeed())
	}
	l.AwaitFinalizer(p.Pool)
	l.Eventually(func() error { return l.client.Delete(l.ctx, p.Servers, client.DryRunAll) }).Should(MatchError(apierrors.IsForbidden, "Forbidden"))
	return p
}

// admitAtOnce puts a webhook that does no work behind the operator's own rules and match conditions, for another namespace.
func (l *lab) admitAtOnce(namespace string) (stop func()) {
	server := httptest.NewUnstartedServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Allowed("")
	})})
	server.StartTLS()
	ours := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.PathWebhookConfiguration}}
	l.Expect(l.Refresh(ours)).To(Succeed())
	webhook := ours.Webhooks[0]
	webhook.Name, webhook.NamespaceSelector.MatchExpressions[0].Values, webhook.FailurePolicy = "at-once.example.com", []string{namespace}, new(registrationv1.Fail)
	webhook.ClientConfig = registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	l.Create(&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "at-once"}, Webhooks: []registrationv1.ValidatingWebhook{webhook}})
	return server.Close
}

// apiServerCount adds up the API server's own series that match a pattern.
func (l *lab) apiServerCount(series string) (sum float64) {
	clientset, err := kubernetes.NewForConfig(l.Cluster.Config)
	l.Expect(err).NotTo(HaveOccurred())
	text, err := clientset.RESTClient().Get().AbsPath("/metrics").DoRaw(l.ctx)
	l.Expect(err).NotTo(HaveOccurred())
	for _, line := range regexp.MustCompile(`(?m)^`+series+`.*$`).FindAllString(string(text), -1) {
		sum += l.number(line, `} (\S+)$`)
	}
	return sum
}

// medians times some requests in turn, so that drift in the machine falls on all of them.
func medians(requests ...func()) []time.Duration {
	const warmUp, samples = 50, 500
	took := make([][]time.Duration, len(requests))
	for range warmUp + samples {
		for i, request := range requests {
			took[i] = append(took[i], timed(request))
		}
	}
	p50 := make([]time.Duration, len(requests))
	for i := range took {
		p50[i] = percentile(took[i][warmUp:], 50)
	}
	return p50
}

func BenchmarkPathGuards(b *testing.B) {
	inLab(b, func(l *lab) {
		defer l.operate("--default-protection=strict").Kill()
		p, noPath, peer := l.strictPath(), l.NewNamespace().Name, l.NewNamespace().Name
		defer l.admitAtOnce(peer)()
		// Dry runs pass through admission as real deletes do, and leave the object for the next one.
		deleteUnrelated := func(namespace string) func() {
			deployment, config := fixture.Deployment(namespace, "web", "web", 80), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
			l.Create(deployment, config)
			return func() {
				l.Delete(deployment, client.DryRunAll)
				l.Delete(config, client.DryRunAll)
			}
		}
		const (
			calls = `apiserver_admission_webhook_request_total\{.*name="path.poolwarden.dev"`
			reads = `apiserver_request_total\{.*resource="(httproutes|inferencepools|deployments|configmaps|services|rolebindings)".*verb="(GET|LIST)"`
		)
		elsewhere, beside, atOnce := deleteUnrelated(noPath), deleteUnrelated(l.Namespace), deleteUnrelated(peer)
		l.rest()
		before := l.apiServerCount(calls)
		l.Expect(before).NotTo(BeZero(), "the refusal above was a call")
		medians(elsewhere)
		limit("Deleting a Deployment and a ConfigMap in a namespace with no path", l.apiServerCount(calls)-before, "webhook calls", "", 0)
		before = l.apiServerCount(reads)
		took := medians(beside, atOnce)
		limit("The same, unrelated, beside a pool", l.apiServerCount(reads)-before, "reads", "", 0)
		compare("The same, unrelated, beside a pool, p50", took[0], "a webhook that admits at once", took[1], 1.1)

		refused := func(object client.Object) func() {
			return func() {
				l.Expect(l.client.Delete(l.ctx, object, client.DryRunAll)).To(MatchError(apierrors.IsForbidden, "Forbidden"))
			}
		}
		have := 3 // The picker, the servers and "web" are there.
		for _, total := range []struct {
			n    int
			text string
		}{{10, "10"}, {1000, "1,000"}} {
			l.createEach(total.n-have, func(i int) client.Object { return fixture.Deployment(l.Namespace, name("web", have+i), "web", 80) })
			have = total.n
			l.rest()
			const lists = `apiserver_request_total\{.*resource="(httproutes|inferencepools|deployments|pods)".*verb="LIST"`
			before = l.apiServerCount(lists)
			took = medians(refused(p.Servers), refused(p.Pool))
			work := "A refused delete of a workload, with " + total.text + " in the namespace"
			limit(work, l.apiServerCount(lists)-before, "lists", "", 0)
			compare(work+", p50", took[0], "a refused delete of a pool", took[1], 2)
		}
	})
}

// BenchmarkServing makes each change as soon as the last one shows, which is when status has longest to wait.
func BenchmarkServing(b *testing.B) {
	inLab(b, func(l *lab) {
		defer l.operate("--default-protection=strict").Kill()
		p := l.strictPath()
		var slowest time.Duration
		for i := range int32(20) {
			slowest = max(slowest, timed(func() {
				l.UpdateStatus(p.Servers, func() { p.Servers.Status.ReadyReplicas = i % 2 })
				l.AwaitCondition(p.Pool, v1alpha1.ConditionServing, []string{v1alpha1.ReasonNoReadyReplicas, v1alpha1.ReasonNoProblemFound}[i%2])
			}))
		}
		limit("A workload changes until Serving follows, slowest of 20", slowest.Seconds(), "s", "", 2)
	})
}
