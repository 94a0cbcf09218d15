package plugin

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/manifest"
	"github.com/poolwarden/poolwarden/internal/text"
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
	// Earlier is input that was read with the same namespace. An object that has not changed since is not decoded again.
	Earlier Input
}

// Entry is an object in a manifest, of a kind that matters.
type Entry struct {
	kinds.Ref

	Node   kinds.Node
	Source manifest.Object
	// Defaulted is set if the manifest names no namespace, and Kept if Helm would leave the object behind.
	Defaulted, Kept bool
}

// Input is what some manifests hold.
type Input struct {
	// Entries are in order, and Total counts the objects of other kinds too.
	Entries    []Entry
	Total      int
	Rejections []Rejection
	// Notes name the files that were skipped.
	Notes []string
}

// Read decodes the objects of some kinds.
func (m Manifests) Read(stdin io.Reader, wanted []*kinds.Kind) (Input, error) {
	objects, skipped, err := manifest.ReadPaths(m.Paths, stdin)
	if err != nil {
		return Input{}, err
	}
	if len(objects) == 0 {
		// A failed command at the head of a pipe must not pass for a clean result.
		return Input{}, fmt.Errorf("the input holds no Kubernetes objects: %s", text.Join(m.Paths))
	}
	in := Input{Total: len(objects)}
	for _, file := range skipped {
		in.Notes = append(in.Notes, file+" is not a manifest, and was skipped.")
	}
	unchanged := map[string]*Entry{}
	if len(m.Earlier.Rejections) == 0 { // Only decoding finds a rejection again.
		for i, entry := range m.Earlier.Entries {
			unchanged[entry.Source.JSON()] = &m.Earlier.Entries[i]
		}
	}
	for _, object := range objects {
		if earlier := unchanged[object.JSON()]; earlier != nil {
			entry := *earlier
			entry.Source = object
			in.Entries = append(in.Entries, entry)
			continue
		}
		at := slices.IndexFunc(wanted, func(kind *kinds.Kind) bool {
			return strings.EqualFold(object.Kind.Kind, kind.Name) && strings.EqualFold(object.Kind.Group, kind.Group)
		})
		if (at < 0 || wanted[at] == kinds.OldPoolKind) && in.rejectMisspelledPool(object, m.Namespace) {
			continue
		}
		if at >= 0 {
			if err := in.add(object, wanted[at], m.Namespace); err != nil {
				return Input{}, err
			}
		}
	}
	return in, nil
}

func (in *Input) add(source manifest.Object, kind *kinds.Kind, namespace string) error {
	if source.Kind != kind.GroupKind() {
		return fmt.Errorf("%s: there is no kind %s: letter case matters, as in %s", source.Position, source.Kind, kind.GroupKind())
	}
	object := kind.New()
	unknown, err := source.Decode(object)
	if err != nil {
		return err
	}
	generated := object.GetName() == ""
	if object.SetName(cmp.Or(object.GetName(), object.GetGenerateName())); object.GetName() == "" {
		return fmt.Errorf("%s: the %s has no metadata.name", source.Position, kind)
	}
	// Helm ignores letter case and spaces too.
	entry := Entry{Source: source, Kept: strings.EqualFold(strings.TrimSpace(object.GetAnnotations()[HelmResourcePolicy]), "keep")}
	if kind.ClusterScoped {
		object.SetNamespace("")
	} else if entry.Defaulted = object.GetNamespace() == ""; entry.Defaulted {
		object.SetNamespace(namespace)
	}
	object.SetDeletionTimestamp(nil) // A saved object may have one, which no apply would set.
	entry.Node = kind.Summarize(object)
	entry.Ref = entry.Node.Meta().Ref
	in.Entries = append(in.Entries, entry)
	in.checkVersion(entry)
	in.checkName(entry, generated)
	in.checkOldFields(entry, unknown)
	return nil
}

// CheckNamespace catches Helm's output, which often names no namespace, being held against the caller's default one.
func (m Manifests) CheckNamespace(g graph.Graph, entries []Entry) (err error) {
	for _, entry := range entries {
		if entry.Defaulted && entry.Kind.Referrer == nil && !m.NamespaceChosen {
			if node, unknown := g.Get(entry.Ref); node != nil || unknown != nil {
				return nil //nolint:nilerr // An object that cannot be read may well be there.
			}
			err = fmt.Errorf("the manifests name no namespace, and none of their objects is in namespace %s: pass the right one with -n", m.Namespace)
		}
	}
	return err
}
