package admission

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/evidence"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/test/controlplane"
	"github.com/poolwarden/poolwarden/test/fixture"
	"github.com/poolwarden/poolwarden/test/randomroute"
)

// paste runs printed commands in a shell, and stops at the first that fails.
func (s *story) paste(commands string) (string, error) {
	s.T.Helper()
	kubectl, err := controlplane.Tool(s.T.Context(), "kubectl")
	s.Expect(err).NotTo(HaveOccurred())
	shell := exec.CommandContext(s.T.Context(), "sh", "-e")
	shell.Stdin = strings.NewReader(commands)
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(kubectl), "KUBECONFIG="+cluster.Kubeconfig, "KUBECACHEDIR="+filepath.Join(cluster.Dir, "cache"))
	out, err := shell.CombinedOutput()
	return string(out), err
}

func (s *story) runAdvice(commands string) {
	s.T.Helper()
	out, err := s.paste(commands)
	s.Expect(err).NotTo(HaveOccurred(), "%s\n%s", commands, out)
}

// adviceIn returns the commands that a refusal gives for freeing the object.
func (s *story) adviceIn(a answer) string {
	s.T.Helper()
	s.refused(a, "retarget what uses it:")
	_, rest, _ := strings.Cut(a.err.Error(), "retarget what uses it:")
	commands, _, _ := strings.Cut(rest, "Or turn its protection off")
	return commands
}

func TestTheAdviceAfterABlueGreenSwitchLeavesGreenAlone(t *testing.T) {
	s := together(t)
	blue, green := fixture.Pool(s.Namespace, "blue", ""), fixture.Pool(s.Namespace, "green", "")
	route := fixture.HTTPRoute(s.Namespace, "chat", blue, green)
	route.Spec.Rules[0].BackendRefs[0].Weight, route.Spec.Rules[0].BackendRefs[1].Weight = new(int32(0)), new(int32(100))
	s.Create(blue, green, route)
	s.AwaitFinalizer(blue)
	want := route.DeepCopy().Spec.Rules[0].BackendRefs[1:]

	advice := s.adviceIn(s.alice.delete(blue))
	s.runAdvice(advice)
	_, err := s.paste(advice)
	s.Expect(err).To(HaveOccurred(), "a second run would remove green")
	s.silent(s.alice.delete(blue))
	s.untouched(route)
	s.Expect(route.Spec.Rules).To(ConsistOf(HaveField("BackendRefs", want)))
}

func TestTheAdviceForRandomRoutesRunsInAShell(t *testing.T) {
	for kind, entrances := range map[*kinds.Kind][]string{kinds.PoolKind: {"llama"}, kinds.ServiceKind: {"epp", "llama"}} {
		t.Run(kind.Name, func(t *testing.T) {
			s := together(t)
			m, other := s.deploy(s.newModel()), fixture.Pool(s.Namespace, "other", "")
			s.Create(other)
			rules := randomroute.Rules(m.pool, m.service, other, fixture.Service(s.Namespace, "web"))
			var checks []func()
			for seed, name := range []string{"a", "b", "c"} {
				route := fixture.HTTPRoute(s.Namespace, name)
				route.Spec.Rules = append(rules.Example(seed), fixture.Rules(other)...)
				s.Create(route)
				want, _ := randomroute.Without(route.Spec.Rules, entrances...)
				checks = append(checks, func() {
					s.untouched(route)
					s.Expect(route.Spec.Rules).To(BeComparableTo(want, cmpopts.EquateEmpty()))
				})
			}
			target := map[string]client.Object{"llama": m.pool, "epp": m.service}[entrances[0]]
			s.refused(s.alice.delete(target))

			// A refusal leaves long commands to kubectl poolwarden why, which prints these.
			server, err := kube.Connect(cluster.Config)
			s.Expect(err).NotTo(HaveOccurred())
			u, err := evidence.NewLive(server, nil).Users(t.Context(), kind.Meta(target))
			s.Expect(err).NotTo(HaveOccurred())
			for _, step := range policy.Unblock(u) {
				s.runAdvice(strings.Join(step.Lines(), "\n"))
			}
			s.silent(s.alice.delete(target))
			for _, check := range checks {
				check()
			}
		})
	}
}
