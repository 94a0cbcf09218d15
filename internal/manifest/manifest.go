package manifest

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"
)

const (
	// MaxSize is the most bytes that one file may have. What its YAML aliases
	// expand to may take as many again.
	MaxSize = 16 << 20
	// MaxDepth is how deeply maps and lists may nest.
	MaxDepth = 100
	// maxValues is one for every 8 bytes of the largest file. Real manifests are less dense than that.
	maxValues = MaxSize / 8
)

var (
	errTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxSize>>20)
	errTooDense = fmt.Errorf("has more keys and values than the limit of about %d: split it", maxValues)
	errTooDeep  = fmt.Errorf("nested deeper than the limit of %d levels", MaxDepth)
)

// Position is where an object was written. Numbers start at 1.
type Position struct {
	File     string `json:"file"`
	Document int    `json:"document"`
	// Line is where the document starts, or 0 if that is not known.
	Line int `json:"line,omitempty"`
	// Item is the place in a List, or 0.
	Item int `json:"item,omitempty"`
}

// String returns, for example, "app.yaml:12: document 2, item 3".
func (p Position) String() string {
	text := p.File
	if p.Line > 0 {
		text += fmt.Sprintf(":%d", p.Line)
	}
	text += fmt.Sprintf(": document %d", p.Document)
	if p.Item > 0 {
		text += fmt.Sprintf(", item %d", p.Item)
	}
	return text
}

// Object is one Kubernetes object, of any kind.
type Object struct {
	Position Position
	Kind     schema.GroupKind
	Version  string

	json string
}

// Decode fills an API type as the API server would: field names are
// case-sensitive, and unknown ones are left out. It returns the paths of those.
func (o Object) Decode(into any) (unknownFields []string, _ error) {
	ignored, err := strictjson.UnmarshalStrict([]byte(o.json), into, strictjson.DisallowUnknownFields)
	if err != nil {
		return nil, fmt.Errorf("%s: not a valid %s: %w", o.Position, o.Kind.Kind, err)
	}
	for _, err := range ignored {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			unknownFields = append(unknownFields, field.FieldPath())
		}
	}
	return unknownFields, nil
}

// JSON is the same for two objects that say the same, however they were written.
func (o Object) JSON() string { return o.json }

// document is one parsed YAML document or JSON value.
type document struct {
	position Position
	value    any
}

// Read returns the objects in one file, with Lists flattened.
func Read(name string, r io.Reader) ([]Object, error) {
	text, err := readText(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if estimateValues(text) > maxValues {
		return nil, fmt.Errorf("%s: %w", name, errTooDense)
	}
	documents, err := parse(name, text)
	if err != nil {
		return nil, err
	}
	var objects []Object
	for _, d := range documents {
		if objects, err = appendObjects(objects, d.position, d.value, schema.GroupVersionKind{}); err == nil {
			continue
		}
		if !slices.ContainsFunc(documents, func(d document) bool { return meantAsObject(d.value) }) {
			return nil, notManifestError{err}
		}
		return nil, err
	}
	return objects, nil
}

// notManifestError is about a file of other data, such as Helm values, and not about a manifest with a mistake.
type notManifestError struct{ error }

// meantAsObject asks for two of an object's three marks, since a Chart.yaml has an apiVersion and values may have a kind.
func meantAsObject(value any) bool {
	if items, isList := value.([]any); isList {
		return slices.ContainsFunc(items, meantAsObject)
	}
	fields, _ := value.(map[string]any)
	marks := slices.DeleteFunc([]string{"apiVersion", "kind", "metadata"}, func(name string) bool { return fields[name] == nil })
	return len(marks) >= 2 || (fields["items"] != nil && meantAsObject(fields["items"]))
}

func parse(name, text string) ([]document, error) {
	if start := strings.TrimSpace(text); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[") {
		return parseYAML(name, text)
	}
	documents, jsonErr := parseJSON(name, text)
	if jsonErr == nil || errors.Is(jsonErr, errTooDeep) {
		return documents, jsonErr
	}
	// It may be YAML in flow style, or JSON with comments or --- between its values.
	documents, yamlErr := parseYAML(name, text)
	if yamlErr != nil && !strings.Contains(text, "\n---") {
		return nil, jsonErr
	}
	return documents, yamlErr
}

// appendObjects adds what a value holds. The items of a typed list such as a
// ServiceList may leave out their kind, which is then implied.
func appendObjects(objects []Object, at Position, value any, implied schema.GroupVersionKind) ([]Object, error) {
	switch value := value.(type) {
	case nil:
		return objects, nil
	case []any:
		return appendItems(objects, at, value, schema.GroupVersionKind{})
	case map[string]any:
		kind, err := kindOf(value, implied)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		if items, found := value["items"]; found && isList(kind.Kind, value) {
			list, ok := items.([]any)
			if !ok && items != nil {
				return nil, fmt.Errorf("%s: the items of a %s must be a list", at, kind.Kind)
			}
			kind.Kind = strings.TrimSuffix(kind.Kind, "List")
			return appendItems(objects, at, list, kind)
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
		return append(objects, Object{Position: at, Kind: kind.GroupKind(), Version: kind.Version, json: string(encoded)}), nil
	default:
		return nil, fmt.Errorf("%s: not a Kubernetes object: found %.40q", at, fmt.Sprint(value))
	}
}

// isList judges an object that has items. As in kubectl the kind may be misspelled, so to have no name is enough.
func isList(kind string, fields map[string]any) bool {
	metadata, _ := fields["metadata"].(map[string]any)
	return strings.HasSuffix(kind, "List") || metadata["name"] == nil
}

func appendItems(objects []Object, at Position, items []any, implied schema.GroupVersionKind) (_ []Object, err error) {
	nested := at.Item > 0
	for i, item := range items {
		if !nested {
			at.Item = i + 1
		}
		if objects, err = appendObjects(objects, at, item, implied); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func kindOf(fields map[string]any, implied schema.GroupVersionKind) (schema.GroupVersionKind, error) {
	kind, _ := fields["kind"].(string)
	apiVersion, _ := fields["apiVersion"].(string)
	switch {
	case kind == "" && apiVersion == "" && implied.Kind != "":
		return implied, nil
	case kind == "":
		return implied, errors.New("not a Kubernetes object: it has no kind")
	case apiVersion == "" && kind != "List":
		return implied, fmt.Errorf("the %.40q has no apiVersion", kind)
	case strings.ContainsFunc(kind+apiVersion, notInTypeName), strings.ContainsAny(kind, ".,;:"):
		// To pass this off as an unknown kind would skip the object without a word.
		return implied, fmt.Errorf("apiVersion %+.60q or kind %+.40q has a stray character", apiVersion, kind)
	}
	groupVersion, err := schema.ParseGroupVersion(apiVersion)
	return groupVersion.WithKind(kind), err
}

func notInTypeName(r rune) bool { return r <= ' ' || r > '~' }
