package kinds

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

var (
	kindName      = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	referencePath = regexp.MustCompile(`^spec(\.[\w-]+(\[\])?)+$`)
)

// Configure registers one entry of the operator's list of referrers.
func Configure(entry v1alpha1.Referrer) error {
	if err := validate(entry); err != nil {
		return err
	}
	RegisterReferrer(&Kind{
		Group: entry.Group, Name: entry.Kind, Plural: entry.Plural, Versions: entry.Versions, Optional: true, Configured: true,
		Qualified: slices.ContainsFunc(registry, func(known *Kind) bool { return known.Name == entry.Kind }),
		Referrer:  &Referrer{Backends: entry.BackendRefs, DefaultKind: entry.DefaultKind},
	})
	return nil
}

func validate(entry v1alpha1.Referrer) error {
	badVersion := slices.IndexFunc(entry.Versions, func(version string) bool { return len(validation.IsDNS1035Label(version)) > 0 })
	badPath := slices.IndexFunc(entry.BackendRefs, func(path string) bool { return !referencePath.MatchString(path) })
	switch {
	case len(validation.IsDNS1123Subdomain(entry.Group)) > 0 || !strings.Contains(entry.Group, "."):
		return fmt.Errorf("group %q is not the API group of a CRD, such as gateway.networking.k8s.io", entry.Group)
	case !kindName.MatchString(entry.Kind):
		return fmt.Errorf("kind %q is not a kind, such as TLSRoute", entry.Kind)
	case len(validation.IsDNS1035Label(entry.Plural)) > 0:
		return fmt.Errorf("plural %q is not the name of a resource, such as tlsroutes", entry.Plural)
	case len(entry.Versions) == 0:
		return errors.New("versions is empty")
	case badVersion >= 0:
		return fmt.Errorf("versions: %q is not a version, such as v1", entry.Versions[badVersion])
	case len(entry.BackendRefs) == 0:
		return errors.New("backendRefs is empty")
	case badPath >= 0:
		return fmt.Errorf("backendRefs: %q is not a path, such as spec.rules[].backendRefs[]", entry.BackendRefs[badPath])
	case entry.DefaultKind != "" && !kindName.MatchString(entry.DefaultKind):
		return fmt.Errorf("defaultKind %q is not a kind, such as Service", entry.DefaultKind)
	case slices.ContainsFunc(registry, func(k *Kind) bool {
		return k.Group == entry.Group && (k.Name == entry.Kind || k.Plural == entry.Plural)
	}):
		return errors.New("that kind or its plural is built in, or is listed twice")
	default:
		return nil
	}
}
