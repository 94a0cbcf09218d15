package webhooks

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// kindOf returns the kind of a review's object, if it is one that the webhook judges.
func kindOf(review admission.Request, judged func(*kinds.Kind) bool) (*kinds.Kind, error) {
	if kind := kinds.Find(review.Kind.Group, review.Kind.Kind); kind != nil && judged(kind) {
		return kind, nil
	}
	return nil, fmt.Errorf("this webhook does not judge kind %q", review.Kind.Kind)
}

func decodeInto[T any](field string, raw runtime.RawExtension, object T) (T, error) {
	if len(raw.Raw) == 0 {
		return object, fmt.Errorf("the review has no %s", field)
	}
	if err := json.Unmarshal(raw.Raw, object); err != nil {
		return object, fmt.Errorf("reading the review's %s: %w", field, err)
	}
	return object, nil
}

func decode[T any](field string, raw runtime.RawExtension) (*T, error) {
	return decodeInto(field, raw, new(T))
}

func decodeObject(kind *kinds.Kind, field string, raw runtime.RawExtension) (kinds.APIObject, error) {
	return decodeInto(field, raw, kind.New())
}

func decodeNode(kind *kinds.Kind, field string, raw runtime.RawExtension) (kinds.Node, error) {
	object, err := decodeObject(kind, field, raw)
	if err != nil {
		return nil, err
	}
	return kind.Summarize(object), nil
}

// decodeTarget reads the metadata of a pool or a Service. Its name comes from
// the object, because the request has none for the items of a delete-collection.
func decodeTarget(review admission.Request, field string, raw runtime.RawExtension) (kinds.Object, error) {
	kind, err := kindOf(review, func(kind *kinds.Kind) bool { return kind.Finalized })
	if err != nil {
		return kinds.Object{}, err
	}
	object, err := decode[metav1.PartialObjectMetadata](field, raw)
	if err == nil && (object.Namespace == "" || object.Name == "") {
		err = fmt.Errorf("the review's %s has no namespace or no name", field)
	}
	return kind.Meta(object), err
}

func decodeDeleteRequest(review admission.Request) (policy.DeleteRequest, error) {
	request := policy.DeleteRequest{Username: review.UserInfo.Username}
	if len(review.Options.Raw) == 0 {
		return request, nil
	}
	options, err := decode[metav1.DeleteOptions]("options", review.Options)
	if err != nil {
		return request, err
	}
	propagation := ptr.Deref(options.PropagationPolicy, metav1.DeletePropagationBackground)
	request.Foreground = propagation == metav1.DeletePropagationForeground
	request.Orphan = propagation == metav1.DeletePropagationOrphan || ptr.Deref(options.OrphanDependents, false) //nolint:staticcheck // deprecated, and still honoured
	return request, nil
}
