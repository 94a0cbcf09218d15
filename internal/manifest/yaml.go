package manifest

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// valueSize is what each value counts towards MaxSize when an alias repeats it, besides its text.
const valueSize = 32

func parseYAML(name, text string) ([]document, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var documents []document
	var c converter
	for {
		d := document{position: Position{File: name, Document: len(documents) + 1}}
		var node yaml.Node
		err := decoder.Decode(&node)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case exceedsParserDepth(err):
			err = errTooDeep
		case err != nil:
			err = withHint(err, text)
		default:
			d.position.Line = node.Content[0].Line
			d.value, err = c.convert(node.Content[0], 0, false)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.position, err)
		}
		documents = append(documents, d)
	}
}

// hints name the usual causes of a syntax error, which the parser's message does not.
var hints = []struct {
	line *regexp.Regexp
	text string
}{
	{regexp.MustCompile(`^ *\t`), "is indented with a tab: use spaces"},
	{regexp.MustCompile("^```"), "is a Markdown fence: remove it"},
	{regexp.MustCompile(`^\s*(//|/\*)`), "has a comment that does not start with #"},
	{regexp.MustCompile(`\x{a0}`), "has a no-break space: use a plain one"},
	{regexp.MustCompile(`\{\{`), "looks like a template: render it first"},
}

// withHint looks around the line that the parser names, which is often one or two from the cause.
func withHint(err error, text string) error {
	var near, number int
	_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &near) // it names no line for the first
	for line := range strings.Lines(text) {
		if number++; number < near-2 || number > near+1 {
			continue
		}
		for _, hint := range hints {
			if hint.line.MatchString(line) {
				return fmt.Errorf("%w (line %d %s)", err, number, hint.text)
			}
		}
	}
	return err
}

// converter turns YAML nodes into JSON values. The library's own decoding
// would bound neither depth nor expanded size, and rejects the repeated label
// keys that many charts have and that kubectl and Helm accept.
type converter struct {
	// expanded is the size of what aliases have repeated so far.
	expanded int
}

func (c *converter) convert(node *yaml.Node, depth int, aliased bool) (any, error) {
	if aliased {
		c.expanded += valueSize + len(node.Value)
	}
	switch {
	case depth > MaxDepth: // which also ends an alias that contains itself
		return nil, errTooDeep
	case c.expanded > MaxSize:
		return nil, fmt.Errorf("its aliases expand to something %w", errTooLarge)
	case node.Kind == yaml.AliasNode:
		return c.convert(node.Alias, depth, true)
	case node.Kind == yaml.MappingNode:
		return c.mapping(node, depth, aliased)
	case node.Kind == yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = c.convert(item, depth+1, aliased); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	switch node.ShortTag() {
	case "!!null", "!!bool", "!!int", "!!float":
		var value any
		err := node.Decode(&value)
		return value, err
	default:
		return node.Value, nil
	}
}

func (c *converter) mapping(node *yaml.Node, depth int, aliased bool) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		name, err := c.key(key, depth, aliased)
		if err != nil {
			return nil, err
		}
		value, err := c.convert(node.Content[i+1], depth+1, aliased)
		if err != nil {
			return nil, err
		}
		_, repeated := fields[name]
		switch {
		case key.ShortTag() == "!!merge":
			merge(fields, value)
		case repeated && depth == 0 && name == "kind":
			return nil, fmt.Errorf("line %d: a second kind: is a --- missing between two objects?", key.Line)
		default:
			fields[name] = value
		}
	}
	return fields, nil
}

func (c *converter) key(node *yaml.Node, depth int, aliased bool) (string, error) {
	if node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode {
		return "", fmt.Errorf("line %d: a key is not text: is this a template that has not been rendered?", node.Line)
	}
	// Text pasted from a web page can be indented with these, which puts every field at the top level.
	if first, _ := utf8.DecodeRuneInString(node.Value); node.Style == 0 && unicode.IsSpace(first) {
		return "", fmt.Errorf("line %d: indented with %U: use plain spaces", node.Line, first)
	}
	key, err := c.convert(node, depth+1, aliased)
	return fmt.Sprint(key), err
}

// merge applies a << key, whose value is a map or a list of maps. Fields already set win.
func merge(fields map[string]any, value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			merge(fields, item)
		}
	case map[string]any:
		for name, field := range value {
			if _, set := fields[name]; !set {
				fields[name] = field
			}
		}
	}
}
