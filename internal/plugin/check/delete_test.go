package check

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/plugin"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func TestAPredictionAllowsForWhatStrictRefuses(t *testing.T) {
	pool, grant, namespace := kinds.PoolKind.Ref("models", "llama"), kinds.GrantKind.Ref("models", "team"), kinds.NamespaceKind.Ref("", "models")
	for name, test := range map[string]struct {
		mode    v1alpha1.Mode
		deleted []kinds.Ref
		want    string
	}{
		"a grant that goes":      {v1alpha1.ModeRefuse, []kinds.Ref{pool, grant}, "The delete is refused, but the rest of the input goes"},
		"a grant that stays":     {v1alpha1.ModeStrict, []kinds.Ref{pool, grant}, "The delete is refused, and traffic is untouched."},
		"a namespace that goes":  {v1alpha1.ModeRefuse, []kinds.Ref{namespace}, "The delete is held"},
		"a namespace that stays": {v1alpha1.ModeStrict, []kinds.Ref{namespace}, "The delete is refused, and traffic is untouched."},
	} {
		t.Run(name, func(t *testing.T) {
			path := fixture.NewPath("models")
			path.Pool.Finalizers, path.Service.Finalizers = []string{v1alpha1.Finalizer}, []string{v1alpha1.Finalizer}
			path.Route = fixture.HTTPRoute("team", "chat", path.Pool)
			var cluster graph.Memory
			cluster.Put(fixture.Nodes(path.Objects()...)...)
			cluster.Put(fixture.Nodes(fixture.Grant("models", "team", "team"), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "models"}})...)
			var entries []plugin.Entry
			for _, ref := range test.deleted {
				entries = append(entries, plugin.Entry{Ref: ref})
			}

			result := tearDown(&plugin.View{Graph: &cluster, Settings: plugin.Settings{DefaultMode: test.mode}}, entries)
			result.addCutsByTheRest(entries)

			NewWithT(t).Expect(result.Findings[0].Delete.Message).To(HavePrefix(test.want))
		})
	}
}
