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

// ParseTarget reads KIND/NAME or KIND NAME, with the kind spelled as kubectl allows.
func ParseTarget(args []string, namespace string) (kinds.Ref, error) {
	argument := strings.Join(args, "/")
	kind, name, _ := strings.Cut(argument, "/")
	target := kinds.Ref{Namespace: namespace, Name: name}
	switch strings.TrimSuffix(strings.ToLower(kind), ".inference.networking.k8s.io") {
	case "inferencepool", "inferencepools", "infpool", "pool":
		target.Kind = kinds.PoolKind
	case "service", "services", "svc":
		target.Kind = kinds.ServiceKind
	}
	if target.Kind == nil || name == "" || strings.Contains(name, "/") {
		return kinds.Ref{}, fmt.Errorf("expected inferencepool/NAME or service/NAME, got %q", argument)
	}
	return target, nil
}

// Targets returns the pools of a namespace and their picker Services as arguments, for completion.
func (c *Cluster) Targets(ctx context.Context, namespace string) ([]string, error) {
	var targets []kinds.Ref
	view := c.View()
	err := view.Ask(ctx, func() { targets, _ = Managed(view, namespace) })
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
	return strings.ToLower(ref.Kind.Name) + "/" + name
}
