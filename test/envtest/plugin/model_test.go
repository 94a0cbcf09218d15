package plugin

import (
	"os"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// model creates the healthy model of $MODEL, whose Deployments report a ready replica and have no Pods.
func model(ts *testscript.TestScript, _ []string) {
	ts.Check(ts.Exec("kubectl", "apply", "-f", ts.Getenv("MODEL")))
	for _, name := range []string{"picker", "vllm"} {
		ts.Check(ts.Exec("kubectl", "patch", "deployment", name, "--subresource=status", "--type=merge", "-p", `{"status":{"replicas":1,"readyReplicas":1}}`))
	}
}

// replica DEPLOYMENT SPEC gives a Deployment a Pod, as its controllers would.
func (s *suite) replica(ts *testscript.TestScript, args []string) {
	var deployment appsv1.Deployment
	ts.Check(s.cluster.Client.Get(s.ctx, client.ObjectKey{Namespace: ts.Getenv("NS"), Name: args[0]}, &deployment))
	template := deployment.Spec.Template
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "hash"
	meta := metav1.ObjectMeta{Namespace: deployment.Namespace, Name: args[0] + "-hash"}
	set := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: deployment.Spec.Selector, Template: template}}
	ts.Check(client.IgnoreAlreadyExists(s.cluster.Client.Create(s.ctx, set)))
	ts.Check(s.cluster.Client.Get(s.ctx, client.ObjectKeyFromObject(set), set))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: set.Namespace, GenerateName: set.Name, Labels: template.Labels,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
	}}
	ts.Check(yaml.Unmarshal([]byte("{"+args[1]+"}"), &pod.Spec))
	ts.Check(s.cluster.Client.Create(s.ctx, pod))
}

// edit FROM TO OLD NEW copies a file, with the one place that has OLD changed.
func edit(ts *testscript.TestScript, args []string) {
	text := ts.ReadFile(args[0])
	if count := strings.Count(text, args[2]); count != 1 {
		ts.Fatalf("%q is there %d times", args[2], count)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(strings.Replace(text, args[2], args[3], 1)), 0o600))
}

// follow hands a shell the first block of kubectl commands in what was last printed.
func follow(ts *testscript.TestScript, _ []string) {
	ts.Check(ts.Exec("sh", "-ec", regexp.MustCompile(`(?m)(^  kubectl .*\n)+`).FindString(ts.ReadFile("stdout"))))
}

// refused ARGS... runs kubectl until a webhook denies the request.
func (s *suite) refused(ts *testscript.TestScript, args []string) {
	s.waitFor(ts, func() bool {
		return ts.Exec("kubectl", args...) != nil && strings.Contains(ts.ReadFile("stderr"), "denied the request")
	})
}
