package status

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
)

type entries = []inferencev1.ParentStatus

func TestEditParents(t *testing.T) {
	gateway := func(name, reason string, controller inferencev1.ControllerName) inferencev1.ParentStatus {
		e := entry(&kinds.Pool{}, kinds.Ref{Kind: kinds.GatewayKind, Name: name}, metav1.Condition{Type: "Accepted", Reason: reason})
		e.ControllerName = controller
		return e
	}
	a, b, newerA := gateway("a", "Old", v1alpha1.ControllerName), gateway("b", "Old", v1alpha1.ControllerName), gateway("a", "New", v1alpha1.ControllerName)
	theirs, pruned := gateway("a", "Old", "example.com/mesh"), gateway("a", "Old", "")
	placeholder := inferencev1.ParentStatus{ParentRef: inferencev1.ParentReference{Kind: "Status", Name: "default"}}

	for name, tc := range map[string]struct {
		current, wanted entries
		dropPlaceholder bool
		want            kinds.ParentsEdit
	}{
		"order does not matter":              {current: entries{b, theirs, a}, wanted: entries{a, b}},
		"a change is made in place":          {current: entries{theirs, a, b}, wanted: entries{b, newerA}, want: kinds.ParentsEdit{Replace: map[int]inferencev1.ParentStatus{1: newerA}}},
		"stale and doubled entries go":       {current: entries{b, a, theirs, a}, wanted: entries{a}, want: kinds.ParentsEdit{Remove: []int{0, 3}}},
		"another's entry for it is not ours": {current: entries{theirs}, wanted: entries{a}, want: kinds.ParentsEdit{Append: entries{a}}},
		"a pruned entry is not added again":  {current: entries{pruned}, wanted: entries{a}},
		"the placeholder stays by default":   {current: entries{placeholder}},
		"the placeholder goes":               {current: entries{placeholder}, dropPlaceholder: true, want: kinds.ParentsEdit{Remove: []int{0}}},
	} {
		t.Run(name, func(t *testing.T) {
			got := EditParents(tc.current, tc.wanted, tc.dropPlaceholder)
			if diff := cmp.Diff(tc.want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(metav1.Time{})); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}
