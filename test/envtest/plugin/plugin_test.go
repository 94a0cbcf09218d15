// Package plugin tests kubectl poolwarden as people run it: through kubectl,
// against a real control plane. Each script has a namespace of its own name.
package plugin

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// TestAlone has nothing of poolwarden's installed: the scripts set the finalizer by hand.
func TestAlone(t *testing.T) {
	run(t, start(t), "testdata/alone")
}

// TestWithOperator runs the operator with its webhooks, at their strictest, and then stops it.
func TestWithOperator(t *testing.T) {
	g, cluster := NewWithT(t), start(t)
	g.Expect(cluster.Install(t.Context())).To(Succeed())
	operator, err := cluster.StartOperatorWithWebhooks(t.Context(), controlplane.OperatorOptions{
		Args: []string{"--default-protection=hold", "--reference-validation=enforce"},
	})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(operator.Kill)

	t.Run("up", func(t *testing.T) { run(t, cluster, "testdata/operator-up") })
	t.Run("down", func(t *testing.T) {
		g := NewWithT(t)
		pool := fixture.Pool(metav1.NamespaceDefault, "llama", "")
		g.Expect(cluster.Client.Create(t.Context(), pool)).To(Succeed())
		g.Eventually(func(g Gomega) {
			var record v1alpha1.PoolUsage
			g.Expect(cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(pool), &record)).To(Succeed())
			g.Expect(record.Status.Mode).NotTo(BeEmpty())
			g.Expect(cluster.Client.Get(t.Context(), client.ObjectKeyFromObject(pool), pool)).To(Succeed())
			g.Expect(pool.Finalizers).NotTo(BeEmpty())
		}, time.Minute, 100*time.Millisecond).Should(Succeed())
		g.Expect(operator.Stop()).To(Succeed())
		run(t, cluster, "testdata/operator-down")
	})
}

func start(t *testing.T) *controlplane.Cluster {
	t.Helper()
	g := NewWithT(t)
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(cluster.Stop()).To(Succeed()) })
	g.Expect(cluster.Client.Create(t.Context(), fixture.Node())).To(Succeed())
	return cluster
}

func run(t *testing.T, cluster *controlplane.Cluster, dir string) {
	t.Helper()
	g := NewWithT(t)
	plugin, err := controlplane.Build(t.Context(), "kubectl-poolwarden")
	g.Expect(err).NotTo(HaveOccurred())
	kubectl, err := controlplane.Tool(t.Context(), "kubectl")
	g.Expect(err).NotTo(HaveOccurred())
	bin := t.TempDir()
	for name, program := range map[string]string{"kubectl": kubectl, "kubectl-poolwarden": plugin, "kubectl_complete-poolwarden": plugin} {
		g.Expect(os.Symlink(program, filepath.Join(bin, name))).To(Succeed())
	}

	s := &suite{ctx: t.Context(), cluster: cluster}
	testscript.Run(t, testscript.Params{
		Dir:                 dir,
		Cmds:                s.commands(),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			namespace := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
			kubeconfig, err := s.kubeconfig(cluster.Config, namespace)
			env.Setenv("NS", namespace)
			env.Setenv("MODEL", controlplane.Path("test", "envtest", "plugin", "testdata", "model.yaml"))
			env.Setenv("KUBECONFIG", kubeconfig)
			env.Setenv("KUBECACHEDIR", filepath.Join(cluster.Dir, "cache"))
			env.Setenv("PATH", bin+string(os.PathListSeparator)+env.Getenv("PATH"))
			// With the race detector a program sleeps for a second before it exits with 0, and hides a race behind any other exit code.
			env.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
			env.Values[faultKey{}] = &fault{}
			return errors.Join(err, cluster.Client.Create(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
		},
	})
}

// kubeconfig writes one whose context has a namespace.
func (s *suite) kubeconfig(config *rest.Config, namespace string) (string, error) {
	path, err := s.cluster.WriteKubeconfig(config)
	if err != nil {
		return "", err
	}
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return "", err
	}
	file.Contexts[file.CurrentContext].Namespace = namespace
	return path, clientcmd.WriteToFile(*file, path)
}
