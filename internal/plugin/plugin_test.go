package plugin

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"

	"github.com/poolwarden/poolwarden/internal/refs"
)

func TestParseTarget(t *testing.T) {
	pool := refs.Ref{Kind: refs.KindPool, Namespace: "n", Name: "a.b"}
	service := refs.Ref{Kind: refs.KindService, Namespace: "n", Name: "a"}
	for args, want := range map[string]refs.Ref{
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
		if got, err := ParseTarget(strings.Fields(args), "n"); got != want || (err == nil) == (want == refs.Ref{}) {
			t.Errorf("%q: got %v and error %v, want %v", args, got, err, want)
		}
	}
}

func TestAShellReadsAPrintedPathBack(t *testing.T) {
	for _, path := range []string{"saved/a_b.yaml", "/home/o'brien/a.yaml", "my files/a.yaml", `a\b`, "#a", "~a", "$HOME", `a"b`, "été"} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+shellWord(path)).Output() //nolint:gosec // the shell is the judge of the quoting
		if err != nil || string(got) != path {
			t.Errorf("%s came back as %s, with error %v", path, got, err)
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

func TestFormatsArePrintableAndExact(t *testing.T) {
	// A YAML emitter leaves most of these as they are, and takes some for line breaks.
	awkward := rapid.RuneFrom([]rune("a \t\n\u0085\u00a0\u2028\u202e\ufeff\U000e0001"))
	notes := rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.StringOf(awkward), rapid.SampledFrom([]string{"no", "1e3", "<<", "~"})), 1, 3)
	for format, unmarshal := range map[Format]func([]byte, any) error{JSON: json.Unmarshal, YAML: yaml.Unmarshal} {
		t.Run(string(format), rapid.MakeCheck(func(t *rapid.T) {
			want := notes.Draw(t, "notes")
			var out strings.Builder
			terminal := NewTerminal(nil, &out, nil)
			terminal.Format = format
			if err := terminal.print(checkReport{Notes: want}); err != nil {
				t.Fatal(err)
			}
			if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("printed %q", out.String())
			}
			var read checkReport
			if err := unmarshal([]byte(out.String()), &read); err != nil || !slices.Equal(read.Notes, want) {
				t.Errorf("read back %q, error %v", read.Notes, err)
			}
		}))
	}
}
