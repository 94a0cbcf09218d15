// Package webhooks holds the admission handlers, which every replica serves.
// Each decodes a request, gathers facts, and answers with package policy's verdict.
package webhooks

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/metrics"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/refusals"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// readTimeout is below the configurations' 10 seconds, so that a slow read
// ends in our explanation and not in the API server's timeout.
const readTimeout = 8 * time.Second

// Handlers is what the handlers work with.
type Handlers struct {
	Policy   policy.Policy
	Cache    usage.View
	Live     *usage.Live
	Refusals *refusals.Recorder
	Metrics  *metrics.Metrics
}

// Register serves each handler at the path that config/webhook names.
func (h *Handlers) Register(server webhook.Server) {
	server.Register("/validate-delete", serve(h.deleteObject))
	server.Register("/validate-crd-delete", serve(h.deleteCRD))
	server.Register("/validate-references", serve(h.references))
	server.Register("/keep-finalizer", serve(h.keepFinalizer))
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

// logAbout replaces the default, which formats six fields twice for every review although nothing is logged.
func logAbout(base logr.Logger, request *admission.Request) logr.Logger {
	if request == nil {
		return base
	}
	return base.WithValues("object", request.Kind.Kind+" "+request.Namespace+"/"+request.Name)
}

func respond(verdict policy.Verdict) admission.Response {
	return admission.ValidationResponse(verdict.Outcome != policy.Refuse, verdict.Message).WithWarnings(verdict.Warnings...)
}

func decode[T any](field string, raw runtime.RawExtension) (*T, error) {
	if len(raw.Raw) == 0 {
		return nil, fmt.Errorf("the review has no %s", field)
	}
	object := new(T)
	if err := json.Unmarshal(raw.Raw, object); err != nil {
		return nil, fmt.Errorf("reading the review's %s: %w", field, err)
	}
	return object, nil
}

// decodeTarget reads a pool or a Service. Its name comes from the object: the
// request has none for the items of a delete-collection.
func decodeTarget(request admission.Request, field string, raw runtime.RawExtension) (refs.Target, error) {
	kind := refs.Kind(request.Kind.Kind)
	if kind != refs.KindPool && kind != refs.KindService {
		return refs.Target{}, unexpectedKind(request)
	}
	object, err := decode[metav1.PartialObjectMetadata](field, raw)
	if err != nil {
		return refs.Target{}, err
	}
	if object.Namespace == "" || object.Name == "" {
		return refs.Target{}, fmt.Errorf("the review's %s has no namespace or no name", field)
	}
	return refs.TargetOf(kind, object), nil
}

func unexpectedKind(request admission.Request) error {
	return fmt.Errorf("this webhook does not judge kind %q", request.Kind.Kind)
}
