package plugin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/plugin/output"
)

// shortNames are kubectl's, by the plural that they stand for.
var shortNames = map[string]string{
	"infpool": "inferencepools", "pool": "inferencepools", "svc": "services", "deploy": "deployments", "sts": "statefulsets", "lws": "leaderworkersets", "gtw": "gateways",
}

// ParseTarget reads KIND/NAME or KIND NAME, with the kind spelled as kubectl allows. Without a group, the first kind of that name is meant.
func ParseTarget(args []string, namespace string, allowed []*kinds.Kind) (kinds.Ref, error) {
	argument := strings.Join(args, "/")
	resource, name, _ := strings.Cut(argument, "/")
	resource, group, qualified := strings.Cut(strings.ToLower(resource), ".")
	var expected []string
	for _, kind := range allowed {
		singular := strings.ToLower(kind.Name)
		named := resource == singular || resource == kind.Plural || shortNames[resource] == kind.Plural
		if named && (!qualified || group == kind.Group) && name != "" && !strings.Contains(name, "/") {
			return kind.Ref(namespace, name), nil
		}
		if !slices.Contains(expected, singular) {
			expected = append(expected, singular)
		}
	}
	return kinds.Ref{}, fmt.Errorf("expected TYPE/NAME, where TYPE is one of %s, got %q", strings.Join(expected, ", "), argument)
}

// Targets returns the pools of a namespace and their picker Services as arguments, for completion.
func (c *Cluster) Targets(ctx context.Context, namespace string) ([]string, error) {
	var targets []kinds.Ref
	_, err := c.Ask(ctx, func(view *View) error {
		view.FallBack(namespace)
		targets, _ = Managed(view, namespace)
		return nil
	})
	var arguments []string
	for _, target := range targets {
		arguments = append(arguments, output.Printable(ShortName(target, namespace)))
	}
	slices.Sort(arguments)
	return arguments, err
}

// Namespaces returns the names of all namespaces, for completion.
func (c *Cluster) Namespaces(ctx context.Context) ([]string, error) {
	namespaces, err := kube.List[*corev1.Namespace](ctx, c.Server, kinds.NamespaceKind, "")
	var names []string
	for _, namespace := range namespaces {
		names = append(names, namespace.Name)
	}
	return names, err
}

// ShortName returns kind/name, or kind/namespace/name for an object outside the namespace.
func ShortName(ref kinds.Ref, namespace string) string {
	name := ref.Name
	if ref.Namespace != namespace {
		name = ref.Key().String()
	}
	return strings.ToLower(ref.Kind.String()) + "/" + name
}
