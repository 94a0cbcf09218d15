package shadow

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestRepairFor(t *testing.T) {
	want := Desired(kinds.PoolOf(fixture.Pool("models", "llama", "")), "usage")
	for name, test := range map[string]struct {
		change func(*corev1.Service)
		repair repair
		err    error
	}{
		"as it should be":      {change: func(*corev1.Service) {}},
		"another's label":      {change: func(s *corev1.Service) { s.Labels["team"] = "a" }},
		"another selector":     {change: func(s *corev1.Service) { s.Spec.Selector = nil }, repair: repair{apply: true}},
		"a former picker":      {change: func(s *corev1.Service) { s.Labels[v1alpha1.PickerKey] = "epp" }, repair: repair{patchTo: want}},
		"restored from backup": {change: func(s *corev1.Service) { s.OwnerReferences[0].UID = "old" }, repair: repair{patchTo: want}},
		"not headless":         {change: func(s *corev1.Service) { s.Spec.ClusterIP = "192.0.2.1" }, repair: repair{delete: true, apply: true}},
		"terminating":          {change: func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) }, err: ErrTerminating},
		"another's":            {change: func(s *corev1.Service) { s.Annotations, s.OwnerReferences = nil, nil }, err: ErrNameTaken},
	} {
		t.Run(name, func(t *testing.T) {
			have := want.DeepCopy()
			test.change(have)
			needed, err := repairFor(have, want)
			NewWithT(t).Expect(needed).To(Equal(test.repair))
			if !errors.Is(err, test.err) {
				t.Errorf("got the error %v, want %v", err, test.err)
			}
		})
	}
	NewWithT(t).Expect(repairFor(nil, want)).To(Equal(repair{apply: true}))
}
