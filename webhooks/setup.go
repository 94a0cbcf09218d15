// Package webhooks holds the admission handlers, which every replica serves.
// Each decodes a request, gathers facts, and answers with package policy's verdict.
package webhooks

import (
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/events"
	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/health"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// readTimeout is below the configurations' 10 seconds, so that a slow read
// ends in our explanation and not in the API server's timeout.
const readTimeout = 8 * time.Second

// Handlers is what the handlers work with.
type Handlers struct {
	Policy   policy.Policy
	Cache    graph.Graph
	Live     *evidence.Live
	Refusals *Refusals
	Events   *events.Recorder
	Metrics  *metrics.Metrics
}

// Register serves each handler at the path that config/webhook or package pathhooks names.
func (h *Handlers) Register(server webhook.Server) {
	server.Register("/validate-delete", serve(h.deleteObject))
	server.Register("/validate-crd-delete", serve(h.deleteCRD))
	server.Register("/validate-references", serve(h.references))
	server.Register("/validate-path", serve(h.guardPath))
	server.Register("/keep-finalizer", serve(h.keepFinalizer))
	server.Register("/record-mode", serve(h.recordMode))
	server.Register("/probe", serve(answerProbe))
}

func answerProbe(context.Context, admission.Request) (admission.Response, error) {
	return admission.Allowed("").WithWarnings(health.ProbeAnswer), nil
}

// serve adapts a handler that returns an error only for a review that it cannot make sense of.
func serve(handle func(context.Context, admission.Request) (admission.Response, error)) http.Handler {
	return &admission.Webhook{LogConstructor: logAbout, Handler: admission.HandlerFunc(func(ctx context.Context, request admission.Request) admission.Response {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		response, err := handle(ctx, request)
		if err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		return response
	})}
}

// logAbout replaces the default, which formats six fields twice for every review even when nothing is logged.
func logAbout(base logr.Logger, request *admission.Request) logr.Logger {
	if request == nil {
		return base
	}
	object := (&kinds.Kind{Name: request.Kind.Kind}).Ref(request.Namespace, request.Name)
	if request.Kind.Kind == kinds.NamespaceKind.Name {
		object.Namespace = "" // The API server gives a Namespace as its own namespace.
	}
	return base.WithValues("object", object.String())
}

func respond(ctx context.Context, verdict policy.Verdict) admission.Response {
	log.FromContext(ctx).V(1).Info("Judged a request", "outcome", verdict.Outcome, "reason", verdict.Message, "warnings", verdict.Warnings)
	return admission.ValidationResponse(verdict.Outcome != policy.Refuse, verdict.Message).WithWarnings(verdict.Warnings...)
}
