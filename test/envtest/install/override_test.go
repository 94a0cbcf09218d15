package install_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/scenario"
)

func TestOnlyTheVerbOverrideLowersAMode(t *testing.T) {
	s := scenario.New(t, cluster)
	s.Expect(run(s, "helm", "template", chart)).NotTo(ContainSubstring("poolwarden-override"))

	p, namespace := fixture.NewPath(s.Namespace), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}}
	fixture.Annotated(p.Pool, v1alpha1.PinnedAnnotation, "batch jobs")
	exempt := fixture.Annotated(fixture.Service(s.Namespace, "exempt"), v1alpha1.ProtectionAnnotation, "none")
	raised := fixture.Annotated(fixture.Service(s.Namespace, "raised"), v1alpha1.ProtectionAnnotation, "strict")
	s.Create(append(p.Objects(), exempt, raised)...)

	manifests := run(s, "helm", "template", chart, "--set=overridePolicy.enabled=true", "--show-only=templates/override-policy.yaml")
	must(cluster.Run(t.Context(), manifests, "kubectl", "create", "-f", "-"))(s)
	t.Cleanup(func() {
		must(cluster.Run(context.WithoutCancel(t.Context()), manifests, "kubectl", "delete", "-f", "-"))(s)
	})
	// The edit role has no custom resources, RBAC or namespaces, so those are added to it.
	s.Kubectl("create", "clusterrole", s.Namespace, "--verb=get,list,watch,patch", "--resource=inferencepools,httproutes,gateways,roles,rolebindings,namespaces,customresourcedefinitions")
	s.Kubectl("create", "clusterrolebinding", s.Namespace, "--clusterrole="+s.Namespace, "--user=editor", "--user=owner")
	s.Kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--user=editor", "--user=owner")
	s.Kubectl("create", "rolebinding", "override", "--clusterrole=poolwarden-override", "--user=owner")

	as := func(user string) client.Client {
		return client.NewDryRunClient(must(client.New(cluster.As(user), client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()}))(s))
	}
	editor, owner := as("editor"), as("owner")
	annotate := func(user client.Client, object client.Object, key, value string) error {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, key, value)
		return user.Patch(t.Context(), object.DeepCopyObject().(client.Object), client.RawPatch(client.Merge.Type(), patch))
	}
	const mode = v1alpha1.ProtectionAnnotation
	denied := MatchError(ContainSubstring("takes the verb override"))
	s.Eventually(annotate).WithArguments(editor, p.Service, mode, `"none"`).Should(denied)
	s.Eventually(annotate).WithArguments(owner, p.Service, mode, `"none"`).Should(Succeed())

	for _, object := range append(p.Objects(), namespace) {
		s.Expect(annotate(editor, object, mode, `" None "`)).To(denied, "%T", object)
		s.Expect(annotate(editor, object, mode, `"hold"`)).To(denied, "%T", object)
		s.Expect(annotate(owner, object, mode, `"none"`)).To(Succeed(), "%T", object)
		s.Expect(annotate(editor, object, mode, `"strict"`)).To(Succeed(), "%T", object)
		s.Expect(annotate(editor, object, "team", `"a"`)).To(Succeed(), "%T", object)
	}
	s.Expect(annotate(editor, raised, mode, "null")).To(denied, "back to the default")
	s.Expect(annotate(editor, raised, mode, `"typo"`)).To(denied, "which counts as refuse")
	s.Expect(annotate(editor, exempt, mode, "null")).To(Succeed())
	s.Expect(annotate(editor, exempt, "team", `"a"`)).To(Succeed())
	s.Expect(annotate(editor, p.Pool, v1alpha1.PinnedAnnotation, "null")).To(denied)
	s.Expect(annotate(editor, p.Pool, v1alpha1.PinnedAnnotation, `"other jobs"`)).To(Succeed())
	s.Expect(annotate(owner, p.Pool, v1alpha1.PinnedAnnotation, "null")).To(Succeed())
	s.Expect(annotate(editor, p.Route, v1alpha1.PinnedAnnotation, `"mine"`)).To(Succeed())
	s.Expect(editor.Create(t.Context(), fixture.Annotated(fixture.Service(s.Namespace, "new"), mode, "none"))).To(denied)
	s.Expect(editor.Create(t.Context(), fixture.Service(s.Namespace, "new"))).To(Succeed())
	poolCRD := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: kinds.PoolKind.CRD().Name}}
	s.Expect(annotate(owner, poolCRD, mode, `"none"`)).To(denied, "the verb in one namespace is not enough")

	// A controller copies a Deployment's annotations to its ReplicaSets, which take no mode.
	copied := &appsv1.ReplicaSet{ObjectMeta: p.Servers.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Selector: p.Servers.Spec.Selector, Template: p.Servers.Spec.Template}}
	copied.ResourceVersion = ""
	s.Expect(editor.Create(t.Context(), fixture.Annotated(copied, mode, "none"))).To(Succeed())

	s.Update(namespace, func() { fixture.Annotated(namespace, mode, "none") })
	s.Eventually(annotate).WithArguments(editor, p.Service, mode, `"hold"`).Should(Succeed(), "that is above its namespace's")
	s.Delete(namespace)
}
