package webhooks

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

var groups = map[string]string{"InferencePool": kinds.PoolKind.Group, "HTTPRoute": gatewayv1.GroupName, "GRPCRoute": gatewayv1.GroupName}

func review(operation, kind, fields string) string {
	return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",
		"request":{"uid":"1","operation":%q,"kind":{"group":%q,"kind":%q},%s}}`, operation, groups[kind], kind, fields)
}

func TestAPathReviewThatCannotBeReadIsAdmitted(t *testing.T) {
	g := NewWithT(t)
	response, err := new(Handlers).guardPath(t.Context(), admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Resource: metav1.GroupVersionResource{Group: "example.com", Resource: "newerkinds"},
	}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(response.Allowed).To(BeTrue())
	g.Expect(response.Warnings).To(ConsistOf(ContainSubstring("newerkinds")))
}

func TestALogLineNamesItsObjectAsMessagesDo(t *testing.T) {
	for kind, logged := range map[string]string{"Deployment": `"object"="Deployment models/models"`, "Namespace": `"object"="Namespace models"`} {
		var line string
		logger := funcr.New(func(_, fields string) { line = fields }, funcr.Options{})
		logAbout(logger, &admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
			Kind: metav1.GroupVersionKind{Kind: kind}, Namespace: "models", Name: "models",
		}}).Info("Judged a request")
		NewWithT(t).Expect(line).To(HaveSuffix(logged))
	}
}

// The handlers have nothing to read from, so one that went on would panic, and answer 500.
func TestABadReviewGetsAnErrorThatNamesTheCause(t *testing.T) {
	const (
		deletes, crdDeletes, references, finalizers = "/validate-delete", "/validate-crd-delete", "/validate-references", "/keep-finalizer"

		named = `{"metadata":{"namespace":"models","name":"llama"}}`
	)
	type badReview struct {
		name, path, body string
		code             int
		says             string
	}
	tests := []badReview{
		{"another kind", deletes, review("DELETE", "Pod", `"oldObject":`+named), 400, `does not judge kind "Pod"`},
		{"no old object", deletes, review("DELETE", "Service", `"oldObject":null`), 400, "has no oldObject"},
		{"no name", deletes, review("DELETE", "Service", `"oldObject":{}`), 400, "no namespace or no name"},
		{"bad metadata", deletes, review("DELETE", "InferencePool", `"oldObject":{"metadata":[]}`), 400, "the review's oldObject"},
		{"bad options", deletes, review("DELETE", "Service", `"options":{"propagationPolicy":1},"oldObject":`+named), 400, "the review's options"},
		{"bad metadata", crdDeletes, review("DELETE", "CustomResourceDefinition", `"oldObject":{"metadata":7}`), 400, "the review's oldObject"},
		{"another kind", references, review("CREATE", "Service", `"object":`+named), 400, `does not judge kind "Service"`},
		{"a bad spec", references, review("CREATE", "HTTPRoute", `"object":{"spec":"x"}`), 400, "the review's object"},
		{"no object", references, review("CREATE", "GRPCRoute", `"object":null`), 400, "has no object"},
		{"no old object", references, review("UPDATE", "InferencePool", `"object":`+named), 400, "has no oldObject"},
		{"another kind", "/record-mode", review("UPDATE", "Pod", `"oldObject":`+named), 400, `does not judge kind "Pod"`},
		{"no object", "/record-mode", review("UPDATE", "Service", `"oldObject":`+named), 400, "has no object"},
		{"no object", finalizers, review("UPDATE", "Service", `"oldObject":`+named), 400, "has no object"},
	}
	for _, path := range []string{deletes, crdDeletes, references, finalizers} {
		tests = append(tests,
			badReview{"empty", path, "", 400, "empty"},
			badReview{"cut short", path, `{"request":{`, 400, "unexpected end"},
			badReview{"no request", path, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}`, 400, "review has no oldObject|does not judge"},
			badReview{"nested too deep", path, `{"request":` + strings.Repeat("[", 1<<20), 400, "depth"},
			badReview{"oversized", path, strings.Repeat(" ", 8<<20), 413, "too large"},
		)
	}

	server := webhook.NewServer(webhook.Options{})
	new(Handlers).Register(server)
	for _, test := range tests {
		t.Run(test.path[1:]+"/"+test.name, func(t *testing.T) {
			g := NewWithT(t)
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, test.path, strings.NewReader(test.body))
			if test.body == "" {
				request.Body = http.NoBody
			}
			request.Header.Set("Content-Type", "application/json")
			recorder := httptest.NewRecorder()
			server.WebhookMux().ServeHTTP(recorder, request)

			var answer admissionv1.AdmissionReview
			g.Expect(json.Unmarshal(recorder.Body.Bytes(), &answer)).To(Succeed())
			g.Expect(answer.Response.Allowed).To(BeFalse())
			g.Expect(answer.Response.Result.Message).To(MatchRegexp(test.says))
			g.Expect(answer.Response.Result.Code).To(BeEquivalentTo(test.code))
		})
	}
}
