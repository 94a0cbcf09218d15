package output

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode"

	"k8s.io/apimachinery/pkg/util/yaml"
	"pgregory.net/rapid"
)

type notesReport struct {
	Notes []string `json:"notes"`
}

func (notesReport) WriteText(*Page) {}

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
			if err := terminal.Print(notesReport{Notes: want}); err != nil {
				t.Fatal(err)
			}
			if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Errorf("printed %q", out.String())
			}
			var read notesReport
			if err := unmarshal([]byte(out.String()), &read); err != nil || !slices.Equal(read.Notes, want) {
				t.Errorf("read back %q, error %v", read.Notes, err)
			}
		}))
	}
}
