package manifest

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	yamlA = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\n"
	yamlB = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: b\n"
	jsonA = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}}`
	both  = yamlA + "---\n" + yamlB
)

var wantBoth = []string{"f:1: document 1 Service a", "f:6: document 2 Widget.example.com b"}

var readable = map[string]struct {
	input string
	want  []string
}{
	"nothing":            {"", nil},
	"only comments":      {"# nothing here\n", nil},
	"documents":          {both, wantBoth},
	"CRLF":               {strings.ReplaceAll(both, "\n", "\r\n"), wantBoth},
	"CR":                 {strings.ReplaceAll(both, "\n", "\r"), wantBoth},
	"BOM on each part":   {"\ufeff" + yamlA + "---\n\ufeff" + yamlB, wantBoth},
	"UTF-16LE":           {inUTF16(binary.LittleEndian, "\ufeff"+both), wantBoth},
	"UTF-16BE":           {inUTF16(binary.BigEndian, "\ufeff"+both), wantBoth},
	"UTF-16 with no BOM": {inUTF16(binary.LittleEndian, both), wantBoth},
	"UTF-32":             {inUTF16(binary.LittleEndian, inUTF16(binary.LittleEndian, both)), wantBoth},
	"Latin-1 comment":    {yamlA + "--- # caf\xe9\n" + yamlB, wantBoth},
	"empty documents":    {"---\n# Source: none\n---\n" + yamlA + "---\n", []string{"f:4: document 2 Service a"}},
	"repeated label":     {yamlA + "  labels: {x: one, x: two}\n", []string{"f:1: document 1 Service a"}},
	"merge key":          {"x: &x {name: a, namespace: n}\napiVersion: v1\nkind: Service\nmetadata: {name: b, <<: *x}", []string{"f:1: document 1 Service b"}},
	"date as a name":     {strings.Replace(yamlA, "name: a", "name: 2026-01-02", 1), []string{"f:1: document 1 Service 2026-01-02"}},
	"flow style":         {"{apiVersion: v1, kind: Service, metadata: {name: a}}", []string{"f:1: document 1 Service a"}},
	"JSON stream":        {"\n" + jsonA + "\n\n" + jsonA, []string{"f:2: document 1 Service a", "f:4: document 2 Service a"}},
	"JSON with ---":      {jsonA + "\n---\n" + jsonA, []string{"f:1: document 1 Service a", "f:3: document 2 Service a"}},
	"JSON array":         {"[" + jsonA + "]", []string{"f:1: document 1, item 1 Service a"}},
	"List":               {"apiVersion: v1\nkind: List\nitems:\n- null\n- " + jsonA, []string{"f:1: document 1, item 2 Service a"}},
	"misspelled List":    {"apiVersion: v1\nkind: list\nitems: [" + jsonA + "]", []string{"f:1: document 1, item 1 Service a"}},
	"object with items":  {yamlB + "items: [x]", []string{"f:1: document 1 Widget.example.com b"}},
	"empty List":         {"apiVersion: v1\nkind: List\nitems:\n", nil},
	"typed list":         {"apiVersion: v1\nkind: ServiceList\nitems: [{metadata: {name: a}}]", []string{"f:1: document 1, item 1 Service a"}},
	"kind ending in List": {
		"apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: a}", []string{"f:1: document 1 AllowList.example.com a"},
	},
	"at the depth limit": {yamlA + "x: " + nested(MaxDepth), []string{"f:1: document 1 Service a"}},
}

var unreadable = map[string]struct{ input, want string }{
	"YAML syntax":       {yamlA + "---\na: b\n\tc: d\n", "f: document 2: yaml: line "},
	"tab":               {strings.ReplaceAll(yamlA, "  ", "\t"), "line 4 is indented with a tab"},
	"Markdown":          {"```yaml\n" + yamlA, "line 1 is a Markdown fence"},
	"JSON syntax":       {jsonA + "\n{\n\"a\": 1\n\"b\": 2}", "f:4: document 2: not valid JSON"},
	"cut-off JSON":      {jsonA[:20], "f:1: document 1: not valid JSON: unexpected EOF"},
	"no kind":           {yamlA + "---\nreplicas: 2\n", "f:6: document 2: not a Kubernetes object: it has no kind"},
	"no apiVersion":     {"kind: Service", `f:1: document 1: the "Service" has no apiVersion`},
	"bad item":          {"kind: List\nitems: [" + jsonA + ", {a: b}]", "f:1: document 1, item 2: not a Kubernetes object"},
	"prose":             {"release not found", `f:1: document 1: not a Kubernetes object: found "release not found"`},
	"missing ---":       {yamlA + yamlB, "line 6: a second kind: is a --- missing"},
	"template":          {yamlA + "spec: {{ .Values.spec }}", "line 5: a key is not text: is this a template"},
	"no-break indent":   {strings.ReplaceAll(yamlA, "  ", "\u00a0\u00a0"), "line 4: indented with U+00A0"},
	"no-break in kind":  {strings.Replace(yamlA, "Service", "Service\u00a0", 1), `kind "Service\u00a0" has a stray character`},
	"comma after kind":  {strings.Replace(yamlA, "Service", "Service,", 1), `kind "Service," has a stray character`},
	"mixed encodings":   {yamlA + inUTF16(binary.LittleEndian, yamlB), "f: not text in one encoding"},
	"deep YAML":         {yamlA + "x: " + nested(MaxDepth+1), "nested deeper than the limit of 100 levels"},
	"deep JSON":         {nested(MaxDepth + 2), "nested deeper than the limit of 100 levels"},
	"very deep YAML":    {"x: " + nested(20000), "nested deeper than the limit of 100 levels"},
	"very deep JSON":    {nested(20000), "nested deeper than the limit of 100 levels"},
	"alias of itself":   {"a: &a [*a]", "nested deeper than the limit of 100 levels"},
	"exploding aliases": {explodingAliases(), "aliases expand to something larger than the limit of 16 MiB"},
}

func TestRead(t *testing.T) {
	for name, test := range readable {
		t.Run(name, func(t *testing.T) {
			objects, err := Read("f", strings.NewReader(test.input))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, summarize(t, objects)); diff != "" {
				t.Errorf("objects (-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadNamesTheCause(t *testing.T) {
	for name, test := range unreadable {
		t.Run(name, func(t *testing.T) {
			if _, err := Read("f", strings.NewReader(test.input)); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got error %v, want one with %q", err, test.want)
			}
		})
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) {
	return copy(buffer, strings.Repeat("#", len(buffer))), nil
}

func TestReadStopsAtTheSizeLimit(t *testing.T) {
	const want = "f: larger than the limit of 16 MiB"
	if _, err := Read("f", endless{}); err == nil || err.Error() != want {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestReadPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"d/a.yaml": yamlA, "d/sub/b.YML": yamlB, "d/c.json": jsonA, "named.txt": yamlB,
		"d/README.md": "prose", "d/.hidden.yaml": "prose", "d/.git/x.yaml": "prose",
		"d/Chart.yaml": "{apiVersion: v2, name: chart}", "d/data.json": "[1, {}]", "d/values.yaml": "kind: DaemonSet",
		"e/no-kind.yaml": "{apiVersion: v1, metadata: {name: a}}", "f/mixed.yaml": "replicas: 1\n---\n" + yamlA,
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	objects, skipped, err := ReadPaths([]string{"d", Stdin, "named.txt"}, strings.NewReader(yamlA))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, object := range objects {
		got = append(got, filepath.ToSlash(object.Position.File))
	}
	if diff := cmp.Diff([]string{"d/a.yaml", "d/c.json", "d/sub/b.YML", "<stdin>", "named.txt"}, got); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	if want := []string{filepath.Join("d", "Chart.yaml"), filepath.Join("d", "data.json"), filepath.Join("d", "values.yaml")}; !cmp.Equal(want, skipped) {
		t.Errorf("skipped %v, want %v", skipped, want)
	}
	for _, path := range []string{"d/values.yaml", "e", "f"} {
		if _, skipped, err := ReadPaths([]string{path}, nil); err == nil {
			t.Errorf("%s was not refused, and %v were skipped", path, skipped)
		}
	}
}

func summarize(t *testing.T, objects []Object) []string {
	t.Helper()
	var lines []string
	for _, object := range objects {
		var decoded metav1.PartialObjectMetadata
		if _, err := object.Decode(&decoded); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, fmt.Sprintf("%s %s %s", object.Position, object.Kind, decoded.Name))
	}
	return lines
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func explodingAliases() string {
	text := "a0: &a0 [x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}
