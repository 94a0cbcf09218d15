package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// parseJSON reads a stream of JSON values, as jq prints them.
func parseJSON(name, text string) ([]document, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	var documents []document
	for line, counted := 1, 0; ; {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\n"))
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		d := document{position: Position{File: name, Document: len(documents) + 1, Line: line}}

		err := decoder.Decode(&d.value)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case exceedsParserDepth(err), tooDeep(d.value, 0):
			return nil, fmt.Errorf("%s: %w", d.position, errTooDeep)
		case err != nil:
			d.position.Line += linesBeforeError(text[start:])
			return nil, fmt.Errorf("%s: not valid JSON: %w", d.position, err)
		}
		documents = append(documents, d)
	}
}

// linesBeforeError parses again, because a Decoder's offsets leave out the space between values.
func linesBeforeError(text string) int {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
	}
	return 0
}

// exceedsParserDepth recognizes the far higher limit of the JSON and YAML parsers, which has no error type.
func exceedsParserDepth(err error) bool {
	return err != nil && strings.Contains(err.Error(), "exceeded max depth")
}

func tooDeep(value any, depth int) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if tooDeep(field, depth+1) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if tooDeep(item, depth+1) {
				return true
			}
		}
	}
	return depth > MaxDepth
}
