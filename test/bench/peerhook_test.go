package bench

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"slices"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/names"
)

func namespaces(operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: operator, Values: values}}}
}

// admitAtOnce puts a webhook that does no work behind the rules and match conditions of one of the operator's, for one namespace.
func (l *lab) admitAtOnce(configuration, like, namespace string) (stop func()) {
	server := httptest.NewUnstartedServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Allowed("")
	})})
	server.StartTLS()
	ours := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: configuration}}
	l.Expect(l.Refresh(ours)).To(Succeed())
	at := slices.IndexFunc(ours.Webhooks, func(w registrationv1.ValidatingWebhook) bool { return w.Name == like })
	l.Expect(at).NotTo(BeNumerically("<", 0), "%s has no webhook %s", configuration, like)
	webhook := ours.Webhooks[at]
	webhook.Name, webhook.NamespaceSelector, webhook.FailurePolicy = "at-once.example.com", namespaces(metav1.LabelSelectorOpIn, namespace), new(registrationv1.Fail)
	webhook.ClientConfig = registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	l.Create(&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "at-once"}, Webhooks: []registrationv1.ValidatingWebhook{webhook}})
	return server.Close
}

// exemptFromWebhooks keeps the first configuration away from some namespaces. The
// API server looks at a selector first, so it evaluates no match condition there either.
func (l *lab) exemptFromWebhooks(exempt ...string) {
	ours := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.WebhookConfiguration}}
	l.Update(ours, func() {
		for i := range ours.Webhooks {
			ours.Webhooks[i].NamespaceSelector = namespaces(metav1.LabelSelectorOpNotIn, exempt...)
		}
	})
}
