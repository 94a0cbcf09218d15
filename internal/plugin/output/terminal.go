// Package output prints the answers of the plugin, and keeps what users wrote from acting on the terminal.
package output

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"go.yaml.in/yaml/v3"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Format is how an answer is printed. The zero value is text for people.
type Format string

// The formats for programs.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// The formats that one verb has, and writes on a Page.
const (
	Mermaid  Format = "mermaid"
	Markdown Format = "markdown"
)

// Terminal is where a verb talks to its caller.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer
	Format   Format
}

// NewTerminal returns a Terminal whose writers pass on no control character but the newline.
func NewTerminal(in io.Reader, out, err io.Writer) Terminal {
	return Terminal{In: in, Out: textWriter{out}, Err: textWriter{err}}
}

// textWriter needs each write to hold whole characters.
type textWriter struct{ to io.Writer }

func (w textWriter) Write(text []byte) (int, error) {
	lines := strings.Split(string(text), "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	if _, err := io.WriteString(w.to, strings.Join(lines, "\n")); err != nil {
		return 0, err
	}
	return len(text), nil
}

// Printable escapes what a terminal would act on, newlines and changes of
// direction included. It escapes as JSON does, so JSON keeps its meaning.
func Printable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// Report is an answer. Its exported fields are the JSON and YAML form.
type Report interface{ WriteText(p *Page) }

// Print writes an answer in the terminal's format.
func (t Terminal) Print(r Report) (err error) {
	var text []byte
	switch t.Format {
	case JSON:
		text, err = json.MarshalIndent(r, "", "  ")
		text = append(text, '\n')
	case YAML:
		text, err = toYAML(r)
	default:
		p := Page{Format: t.Format}
		r.WriteText(&p)
		text = []byte(p.String())
	}
	if err == nil {
		_, err = t.Out.Write(text)
	}
	return err
}

// toYAML follows JSON field tags.
func toYAML(r Report) ([]byte, error) {
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := utiljson.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(quoteUnprintable(fields)), encoder.Close())
	return out.Bytes(), err
}

// quoteUnprintable puts text that will be escaped in double quotes, the one place where YAML has escapes.
func quoteUnprintable(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			value[name] = quoteUnprintable(field)
		}
	case []any:
		for i, item := range value {
			value[i] = quoteUnprintable(item)
		}
	case string:
		if Printable(value) != value {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}
		}
	}
	return value
}

// Notef prints one line that is not part of the answer.
func (t Terminal) Notef(format string, args ...any) {
	fmt.Fprintln(t.Err, Printable(fmt.Sprintf(format, args...)))
}
