package plugin

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

func TestParseTarget(t *testing.T) {
	pool := kinds.Ref{Kind: kinds.PoolKind, Namespace: "n", Name: "a.b"}
	service := kinds.Ref{Kind: kinds.ServiceKind, Namespace: "n", Name: "a"}
	for args, want := range map[string]kinds.Ref{
		"inferencepool/a.b":                             pool,
		"InferencePools a.b":                            pool,
		"inferencepool.inference.networking.k8s.io/a.b": pool,
		"svc/a": service,
		"inferencepool.inference.networking.x-k8s.io/a.b": {},
		"httproute/a":         {},
		"service/":            {},
		"service/a service/b": {},
		"":                    {},
	} {
		if got, err := ParseTarget(strings.Fields(args), "n", []*kinds.Kind{kinds.PoolKind, kinds.ServiceKind}); got != want || (err == nil) == (want == kinds.Ref{}) {
			t.Errorf("%q: got %v and error %v, want %v", args, got, err, want)
		}
	}
}

func TestAbandoned(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		holder string
		age    time.Duration
		want   bool
	}{
		"renewed":        {"a", time.Second, false},
		"changing hands": {"a", 20 * time.Second, false},
		"expired":        {"a", 31 * time.Second, true},
		"released":       {"", time.Second, true},
	} {
		lease := coordinationv1.LeaseSpec{
			HolderIdentity: &test.holder, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(now.Add(-test.age))),
		}
		if got := abandoned(lease, now); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}

func TestAShellReadsAPrintedPathBack(t *testing.T) {
	for _, path := range []string{"saved/a_b.yaml", "/home/o'brien/a.yaml", "my files/a.yaml", `a\b`, "#a", "~a", "$HOME", `a"b`, "été"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+text.ShellWord(path)).Output() //nolint:gosec // the shell is the judge of the quoting
		if err != nil || string(got) != path {
			t.Errorf("%s came back as %s, with error %v", path, got, err)
		}
	}
}
