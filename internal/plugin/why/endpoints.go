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
	// Waiting are the Pods that have no address yet.
	Waiting []endpoint `json:"waiting,omitempty"`
	// Unreadable says why they are not known.
	Unreadable string `json:"unreadable,omitempty"`
}

type endpoint struct {
	Name    string `json:"name"`
	Address string `json:"address,omitempty"`
	Ready   bool   `json:"ready"`
	// Trouble is what the status of a Pod says about why it is not ready.
	Trouble string `json:"trouble,omitempty"`
}

// poolEndpoints goes by Pods, because a shadow Service is only there and current if the operator is.
// A pool's servers would not do, since they leave out what is terminating.
func poolEndpoints(g graph.Graph, pool *kinds.Pool) (found endpoints) {
	source := graph.Source{Kind: kinds.PodKind, Namespace: pool.Namespace}
	if err := g.Need(source); err != nil {
		return endpoints{Unreadable: plugin.GapOf(kinds.PodKind, pool.Namespace, err).String()}
	}
	var pods []*kinds.Workload
	for _, node := range g.List(source) {
		// A Pod that has finished has no replica.
		if pod := node.(*kinds.Workload); pod.Replicas > 0 && pod.Matches(pool.Selector) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *kinds.Workload) int { return kinds.Compare(a.Ref, b.Ref) })
	for _, pod := range pods {
		e := endpoint{Name: pod.Name, Address: pod.Address, Ready: pod.Ready > 0, Trouble: pod.Trouble}
		if pod.Terminating() {
			e.Ready, e.Trouble = false, "Terminating"
		}
		if e.Address == "" {
			found.Waiting = append(found.Waiting, e)
		} else {
			found.Items = append(found.Items, e)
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
