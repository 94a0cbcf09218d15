package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/manifest"
)

// HelmResourcePolicy is the annotation that makes Helm leave an object behind.
const HelmResourcePolicy = "helm.sh/resource-policy"

// Manifests says which files to read.
type Manifests struct {
	Paths []string
	// Namespace is that of the objects that name none.
	Namespace string
	// NamespaceChosen is set if the caller gave it, and it is not just their default.
	NamespaceChosen bool
}

// Entry is an object in a manifest, of a kind that matters.
type Entry struct {
	kinds.Ref

	Node     kinds.Node
	Position manifest.Position
	// Defaulted is set if the manifest names no namespace, and Kept if Helm would leave the object behind.
	Defaulted, Kept bool
}

// Read returns the objects of some kinds in order, and how many there are of all kinds.
func (m Manifests) Read(stdin io.Reader, wanted []*kinds.Kind) (entries []Entry, total int, err error) {
	objects, err := manifest.ReadPaths(m.Paths, stdin)
	if err != nil {
		return nil, 0, err
	}
	if len(objects) == 0 {
		// A failed command at the head of a pipe must not pass for a clean result.
		return nil, 0, errors.New("the input holds no Kubernetes objects")
	}
	for _, object := range objects {
		at := slices.IndexFunc(wanted, func(kind *kinds.Kind) bool {
			return strings.EqualFold(object.Kind.Group, kind.Group) && strings.EqualFold(object.Kind.Kind, kind.Name)
		})
		if at < 0 {
			continue
		}
		entry, err := m.decode(object, wanted[at])
		if err != nil {
			return nil, 0, err
		}
		entries = append(entries, entry)
	}
	return entries, len(objects), nil
}

func (m Manifests) decode(source manifest.Object, kind *kinds.Kind) (Entry, error) {
	if source.Kind != kind.GroupKind() {
		return Entry{}, fmt.Errorf("%s: there is no kind %s: letter case matters, as in %s", source.Position, source.Kind, kind.GroupKind())
	}
	object := kind.New()
	if err := source.Decode(object); err != nil {
		return Entry{}, err
	}
	if object.SetName(cmp.Or(object.GetName(), object.GetGenerateName())); object.GetName() == "" {
		return Entry{}, fmt.Errorf("%s: the %s has no metadata.name", source.Position, kind)
	}
	// Helm ignores letter case and spaces too.
	entry := Entry{Position: source.Position, Kept: strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[HelmResourcePolicy]), "keep")}
	if kind.ClusterScoped {
		object.SetNamespace("")
	} else if entry.Defaulted = object.GetNamespace() == ""; entry.Defaulted {
		object.SetNamespace(m.Namespace)
	}
	object.SetDeletionTimestamp(nil) // A saved object may have one, which no apply would set.
	entry.Node = kind.Summarize(object)
	entry.Ref = entry.Node.Meta().Ref
	return entry, nil
}
