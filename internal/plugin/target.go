package plugin

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
)

// ParseTarget reads KIND/NAME or KIND NAME, with the kind spelled as kubectl allows.
func ParseTarget(args []string, namespace string) (refs.Ref, error) {
	argument := strings.Join(args, "/")
	kind, name, _ := strings.Cut(argument, "/")
	target := refs.Ref{Namespace: namespace, Name: name}
	switch strings.TrimSuffix(strings.ToLower(kind), ".inference.networking.k8s.io") {
	case "inferencepool", "inferencepools", "infpool", "pool":
		target.Kind = refs.KindPool
	case "service", "services", "svc":
		target.Kind = refs.KindService
	}
	if target.Kind == "" || name == "" || strings.Contains(name, "/") {
		return refs.Ref{}, fmt.Errorf("expected inferencepool/NAME or service/NAME, got %q", argument)
	}
	return target, nil
}

// Targets returns the pools of a namespace and their picker Services as arguments, for completion.
func (c *Cluster) Targets(ctx context.Context, namespace string) ([]string, error) {
	pools, err := resource.For(c.server, resource.Pools).List(ctx, namespace)
	targets := sets.New[string]()
	for _, object := range pools {
		pool := refs.PoolOf(object)
		targets.Insert(shortName(pool.Ref, namespace))
		if picker, ok := pool.PickerService(); ok {
			targets.Insert(printable(shortName(picker, namespace)))
		}
	}
	return sets.List(targets), err
}

// Namespaces returns the names of all namespaces, for completion.
func (c *Cluster) Namespaces(ctx context.Context) ([]string, error) {
	namespaces, err := resource.For(c.server, resource.Namespaces).List(ctx, "")
	var names []string
	for _, namespace := range namespaces {
		names = append(names, namespace.Name)
	}
	return names, err
}

// shortName returns kind/name, or kind/namespace/name for an object outside the namespace.
func shortName(ref refs.Ref, namespace string) string {
	name := ref.Name
	if ref.Namespace != namespace {
		name = ref.Key().String()
	}
	return strings.ToLower(string(ref.Kind)) + "/" + name
}
