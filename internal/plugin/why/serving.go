package why

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/plugin"
)

// attachment is a route's tie to a Gateway.
type attachment struct {
	kinds.Ref

	Route kinds.Ref `json:"route"`
	// State is Accepted, Rejected, Pending or NotFound.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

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
}

// addPath adds the path that traffic takes. None of it decides who is a user.
func (r *report) addPath(g graph.Graph, u graph.Usage) {
	for _, route := range u.Routes {
		for _, parent := range route.Parents {
			r.Gateways = append(r.Gateways, attachmentOf(g, route.Ref, parent))
		}
	}
	pools := u.Pools
	if pool := graph.Get[*kinds.Pool](g, u.Target.Ref); pool != nil {
		pools = []*kinds.Pool{pool}
	}
	for _, pool := range pools {
		r.picker = graph.Picker(g, pool)
		r.Pools = append(r.Pools, poolDetail{Ref: pool.Ref, Terminating: pool.Terminating(), Picker: plugin.PickerOf(g, pool), pool: pool})
	}
}

var states = map[metav1.ConditionStatus]string{metav1.ConditionTrue: "Accepted", metav1.ConditionFalse: "Rejected", metav1.ConditionUnknown: "Pending"}

func attachmentOf(g graph.Graph, route kinds.Ref, parent kinds.Parent) attachment {
	if gateway, err := g.Get(parent.Gateway); gateway == nil && err == nil {
		return attachment{Ref: parent.Gateway, Route: route, State: "NotFound"}
	}
	answer := kinds.Acceptance(parent.Answers)
	return attachment{Ref: parent.Gateway, Route: route, State: states[answer.Accepted], Message: answer.Message}
}

func (r *report) addEndpoints(ctx context.Context, cluster *plugin.Cluster) (err error) {
	for i, detail := range r.Pools {
		if r.Pools[i].Endpoints, err = poolEndpoints(ctx, cluster, detail.pool); err != nil {
			return err
		}
	}
	if r.picker != nil {
		r.PickerEndpoints = new(endpoints)
		*r.PickerEndpoints, err = serviceEndpoints(ctx, cluster, r.picker.Ref)
	}
	return err
}

// poolEndpoints reads Pods, because a shadow Service is only there and current if the operator is.
func poolEndpoints(ctx context.Context, c *plugin.Cluster, pool *kinds.Pool) (endpoints, error) {
	set := labels.Set{}
	for key, value := range pool.Spec.Selector.MatchLabels {
		set[string(key)] = string(value)
	}
	selector, err := labels.ValidatedSelectorFromSet(set)
	if err != nil {
		return endpoints{Unreadable: fmt.Sprintf("the selector is not valid: %v", err)}, nil
	}
	pods, err := c.BuiltIn.CoreV1().Pods(pool.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return unknownEndpoints(&kinds.Kind{Name: "Pod"}, pool.Namespace, err)
	}
	var found endpoints
	for _, pod := range pods.Items {
		if pod.Status.PodIP == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		ready := pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		found.Items = append(found.Items, endpoint{Name: pod.Name, Address: pod.Status.PodIP, Ready: ready})
	}
	return found, nil
}

func serviceEndpoints(ctx context.Context, c *plugin.Cluster, service kinds.Ref) (endpoints, error) {
	options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	list, err := c.BuiltIn.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, options)
	if err != nil {
		return unknownEndpoints(kinds.EndpointSliceKind, service.Namespace, err)
	}
	byName := map[string]endpoint{} // a Pod is in one slice for each address family
	for _, slice := range list.Items {
		for _, e := range slice.Endpoints {
			if len(e.Addresses) > 0 {
				name := ptr.Deref(e.TargetRef, corev1.ObjectReference{Name: e.Addresses[0]}).Name
				byName[name] = endpoint{Name: name, Address: e.Addresses[0], Ready: ptr.Deref(e.Conditions.Ready, true)}
			}
		}
	}
	var found endpoints
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		found.Items = append(found.Items, byName[name])
	}
	return found, nil
}

func unknownEndpoints(kind *kinds.Kind, namespace string, err error) (endpoints, error) {
	if kube.IsLasting(err) {
		return endpoints{Unreadable: plugin.GapOf(kind, namespace, err).String()}, nil
	}
	return endpoints{}, err
}
