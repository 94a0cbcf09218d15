// Command generate writes what follows from the registry of kinds: the markers
// from which controller-gen makes the operator's role, the webhook configurations,
// and the rules of the override policy.
// Run it from the root of the repository.
package main

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"text/template"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/pathhooks"
)

//go:embed *.tmpl
var sources embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{"rule": rule}).ParseFS(sources, "*.tmpl"))

// registry is what the templates see.
type registry struct {
	All, Finalized, Referrers []*kinds.Kind
	// Annotated take a mode, and the first configuration sees it change on those in ModeWatched.
	Annotated, ModeWatched []*kinds.Kind
	ModeChanged            string
	PoolUsage              *kinds.Kind
	Pool                   *kinds.Kind
}

func main() {
	if err := errors.Join(
		write("rbac.go.tmpl", "internal/kinds/zz_generated.rbac.go"),
		write("configurations.yaml.tmpl", "config/webhook/configurations.yaml"),
		write("annotated.yaml.tmpl", "config/chart/files/annotated.yaml"),
	); err != nil {
		log.Fatal(err)
	}
}

func write(source, path string) error {
	var out bytes.Buffer
	if err := templates.ExecuteTemplate(&out, source, registry{
		All:       kinds.All(),
		Finalized: kinds.Where(func(kind *kinds.Kind) bool { return kind.Finalized }),
		// The operator registers the optional referrers itself, with those that it is configured with.
		Referrers: kinds.Where(func(kind *kinds.Kind) bool { return kind.Referrer != nil && !kind.Optional }),
		Pool:      kinds.PoolKind,

		PoolUsage:   kinds.PoolUsageKind,
		Annotated:   kinds.Where((*kinds.Kind).TakesMode),
		ModeWatched: kinds.Where(pathhooks.ModeWatchedEverywhere),
		ModeChanged: pathhooks.ModeChanged,
	}); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o644) //nolint:gosec // a source file
}

// rule returns a webhook's rule for some operations on a kind and its subresources.
func rule(kind *kinds.Kind, operations string, subresources ...string) string {
	resources := kind.Plural
	for _, subresource := range subresources {
		resources += ", " + kind.Plural + "/" + subresource
	}
	return fmt.Sprintf("{apiGroups: [%q], apiVersions: [%s], operations: [%s], resources: [%s]}", kind.Group, strings.Join(kind.Versions, ", "), operations, resources)
}
