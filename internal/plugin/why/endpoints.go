package why

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/plugin"
)

// endpoints are the Pods behind a pool or a Service.
type endpoints struct {
	Items []endpoint `json:"items,omitempty"`
	// Unreadable says why they are not known.
	Unreadable string `json:"unreadable,omitempty"`
}

type endpoint struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	Ready   bool   `json:"ready"`
	// Trouble is what the status of a Pod says about why it is not ready.
	Trouble string `json:"trouble,omitempty"`
}

// podsOf goes by Pods, because a shadow Service is only there and current if the operator is.
func podsOf(g graph.Graph, namespace string, servers []graph.Server) (found endpoints) {
	if err := g.Need(graph.Source{Kind: kinds.PodKind, Namespace: namespace}); err != nil {
		return endpoints{Unreadable: plugin.GapOf(kinds.PodKind, namespace, err).String()}
	}
	for _, server := range servers {
		for _, pod := range plugin.PodsOf(server) {
			found.Items = append(found.Items, endpoint{Name: pod.Name, Address: pod.Address, Ready: pod.Ready > 0, Trouble: pod.Trouble})
		}
	}
	return found
}

// serviceEndpoints reads the slices themselves, because a graph keeps only their counts.
func serviceEndpoints(ctx context.Context, c *plugin.Cluster, service kinds.Ref) (*endpoints, error) {
	options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	list, err := c.BuiltIn.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, options)
	if kube.IsLasting(err) {
		return &endpoints{Unreadable: plugin.GapOf(kinds.EndpointSliceKind, service.Namespace, err).String()}, nil
	} else if err != nil {
		return nil, err
	}
	byName := map[string]endpoint{} // A Pod is in one slice for each address family.
	for _, slice := range list.Items {
		for _, e := range slice.Endpoints {
			if len(e.Addresses) > 0 {
				name := ptr.Deref(e.TargetRef, corev1.ObjectReference{Name: e.Addresses[0]}).Name
				byName[name] = endpoint{Name: name, Address: e.Addresses[0], Ready: ptr.Deref(e.Conditions.Ready, true)}
			}
		}
	}
	found := &endpoints{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		found.Items = append(found.Items, byName[name])
	}
	return found, nil
}
