package operator

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/text"
)

// configureReferrers registers the kinds that the flags describe. It must come before anything reads the registry.
func configureReferrers(flags []string) ([]v1alpha1.Referrer, error) {
	var entries []v1alpha1.Referrer
	for i, flag := range flags {
		var entry v1alpha1.Referrer
		err := yaml.UnmarshalStrict([]byte(flag), &entry)
		if err == nil {
			err = kinds.Configure(entry)
		}
		if err != nil {
			return nil, referrerError(i, entry, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// checkReferrers finds the mistakes that show only against an installed CRD, and that would leave its objects unseen.
func checkReferrers(server discovery.ServerResourcesInterface, entries []v1alpha1.Referrer) error {
	for i, entry := range entries {
		for _, version := range entry.Versions {
			served, err := server.ServerResourcesForGroupVersion(entry.Group + "/" + version)
			if apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return referrerError(i, entry, err)
			}
			at := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool {
				return r.Name == entry.Plural || (r.Kind == entry.Kind && !strings.Contains(r.Name, "/"))
			})
			if at < 0 {
				continue
			}
			if found := served.APIResources[at]; found.Name != entry.Plural || found.Kind != entry.Kind {
				return referrerError(i, entry, fmt.Errorf("in this cluster the kind is %s, and its plural is %s", found.Kind, found.Name))
			} else if !found.Namespaced {
				return referrerError(i, entry, fmt.Errorf("%s is not namespaced", found.Kind))
			}
		}
	}
	return nil
}

func referrerError(index int, entry v1alpha1.Referrer, err error) error {
	return fmt.Errorf("--referrer number %d (kind %q): %s", index+1, entry.Kind, text.OneLine(err.Error()))
}
