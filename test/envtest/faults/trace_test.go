package faults

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// trace lists the last writes that bear on what is in use in a namespace.
func (t timeline) trace(namespace string) string {
	const limit = 40
	var lines []string
	for _, w := range slices.Backward(t) {
		if w.change.bearsOn(namespace) {
			if lines = append(lines, fmt.Sprintf("  %d %s", w.revision, w.change)); len(lines) == limit {
				break
			}
		}
	}
	slices.Reverse(lines)
	return strings.Join(lines, "\n")
}

func (c change) String() string {
	words := []string{string(c.resource), c.key.String()}
	if c.after == nil {
		return strings.Join(append(words, "gone"), " ")
	}
	if c.before == nil {
		words = append(words, "created")
	}
	if terminating(c.after) {
		words = append(words, "terminating")
	}
	words = append(words, c.after.GetFinalizers()...)
	if annotations := c.after.GetAnnotations(); len(annotations) > 0 && c.resource != crds {
		words = append(words, fmt.Sprint(annotations))
	}
	for _, owner := range c.after.GetOwnerReferences() {
		words = append(words, "owner="+owner.Name)
	}
	for _, ref := range backendsOf(c.after) {
		words = append(words, fmt.Sprintf("to=%s/%s", ptr.Deref(ref.Namespace, "."), ref.Name))
	}
	for _, parent := range parentsOf(c.after) {
		words = append(words, "parent="+parent.String())
	}
	if app := readyApp(c.after); app != "" {
		words = append(words, "ready="+app)
	}
	switch object := c.after.(type) {
	case *gatewayv1.Gateway:
		words = append(words, fmt.Sprint("shared=", isShared(object)))
	case *inferencev1.InferencePool:
		words = append(words, "picker="+pickerOf(object))
	case *gatewayv1.ReferenceGrant:
		for _, to := range object.Spec.To {
			words = append(words, fmt.Sprintf("from=%v to=%s/%s", object.Spec.From, to.Kind, ptr.Deref(to.Name, "*")))
		}
	}
	return strings.Join(words, " ")
}
