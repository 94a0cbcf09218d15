package kinds

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Labels is a set of labels, or a selector that asks for all of them. It is one
// string of the form ",a=1,b=2,", which takes a fraction of a map's memory.
type Labels string

// LabelsOf packs a map.
func LabelsOf[K, V ~string](labels map[K]V) Labels {
	if len(labels) == 0 {
		return ""
	}
	pairs := make([]string, 0, len(labels))
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, string(key)+"="+string(labels[key]))
	}
	return Labels("," + strings.Join(pairs, ",") + ",")
}

// String returns the labels as kubectl takes them.
func (l Labels) String() string { return strings.Trim(string(l), ",") }

// Each yields every label as a set of one.
func (l Labels) Each() iter.Seq[Labels] {
	return func(yield func(Labels) bool) {
		for rest := l; len(rest) > 1; {
			end := strings.IndexByte(string(rest[1:]), ',') + 1
			if !yield(rest[:end+1]) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Has reports whether a label, which is a set of one, is among these.
func (l Labels) Has(label Labels) bool { return strings.Contains(string(l), string(label)) }

// Key returns the key of a set of one.
func (l Labels) Key() string {
	key, _, _ := strings.Cut(l.String(), "=")
	return key
}

// Map unpacks the labels.
func (l Labels) Map() map[string]string {
	labels := map[string]string{}
	for label := range l.Each() {
		key, value, _ := strings.Cut(label.String(), "=")
		labels[key] = value
	}
	return labels
}

func (l Labels) with(key, value string) Labels {
	return cmp.Or(l, ",") + Labels(key+"="+value+",")
}

// Likeness scores how close these labels come to having one: 0 without its key, and more the longer the values agree.
func (l Labels) Likeness(label Labels) int {
	if l.Has(label) {
		return validation.LabelValueMaxLength + 2
	}
	prefix := label[:len(label.Key())+2]
	at := strings.Index(string(l), string(prefix))
	if at < 0 {
		return 0
	}
	agreed := len(prefix)
	for at+agreed < len(l) && agreed < len(label) && l[at+agreed] == label[agreed] {
		agreed++
	}
	return 1 + agreed - len(prefix)
}
