package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/internal/policy"
	"github.com/poolwarden/poolwarden/internal/refs"
	"github.com/poolwarden/poolwarden/internal/resource"
	"github.com/poolwarden/poolwarden/internal/usage"
)

// attachment is a route's tie to a Gateway.
type attachment struct {
	object

	Route object `json:"route"`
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

// addServing adds the path that traffic takes. It is context: none of it decides who is a user.
func (p *picture) addServing(ctx context.Context, r *whyReport, u policy.Usage) (err error) {
	if r.Gateways, err = p.cluster.attachments(ctx, u.Routes); err != nil {
		return err
	}
	pools, service := u.Pools, p.Service(u.Target.Ref)
	if pool := p.Pool(u.Target.Ref); pool != nil {
		pools, service = []*refs.Pool{pool}, usage.Picker(p, pool)
	}
	for _, pool := range pools {
		detail := poolDetail{object: object(pool.Ref), Terminating: pool.Terminating(), Picker: p.pickerOf(pool)}
		if detail.Endpoints, err = p.cluster.poolEndpoints(ctx, pool); err != nil {
			return err
		}
		r.Pools = append(r.Pools, detail)
	}
	if service != nil && u.Managed() {
		r.PickerEndpoints = new(endpoints)
		*r.PickerEndpoints, err = p.cluster.serviceEndpoints(ctx, service.Ref)
	}
	return err
}

func (c *Cluster) attachments(ctx context.Context, routes []policy.User) ([]attachment, error) {
	gateways := resource.For(c.server, resource.Gateways)
	missing := map[refs.Ref]bool{}
	var found []attachment
	for _, route := range routes {
		for _, parent := range route.Parents {
			if _, asked := missing[parent.Gateway]; !asked {
				_, err := gateways.Get(ctx, parent.Gateway.Key())
				if ignoreNotFound(err) != nil && !unreadable(err) {
					return nil, err
				}
				missing[parent.Gateway] = apierrors.IsNotFound(err)
			}
			found = append(found, attachmentOf(route.Ref, parent, missing[parent.Gateway]))
		}
	}
	return found, nil
}

func attachmentOf(route refs.Ref, parent refs.Parent, missing bool) attachment {
	a := attachment{object: object(parent.Gateway), Route: object(route), State: "Pending"}
	answered := func(status metav1.ConditionStatus) int {
		return slices.IndexFunc(parent.Answers, func(answer refs.Answer) bool { return answer.Accepted == status })
	}
	switch rejection := answered(metav1.ConditionFalse); {
	case missing:
		a.State = "NotFound"
	case answered(metav1.ConditionTrue) >= 0:
		a.State = "Accepted"
	case rejection >= 0:
		a.State, a.Message = "Rejected", parent.Answers[rejection].Message
	}
	return a
}

// poolEndpoints reads Pods, because a shadow Service is only there and current if the operator is.
func (c *Cluster) poolEndpoints(ctx context.Context, pool *refs.Pool) (endpoints, error) {
	set := labels.Set{}
	for key, value := range pool.Spec.Selector.MatchLabels {
		set[string(key)] = string(value)
	}
	selector, err := labels.ValidatedSelectorFromSet(set)
	if err != nil {
		return endpoints{Unreadable: fmt.Sprintf("the selector is not valid: %v", err)}, nil
	}
	pods, err := c.builtIn.CoreV1().Pods(pool.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return unknownEndpoints(source{"Pod", pool.Namespace}, err)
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

func (c *Cluster) serviceEndpoints(ctx context.Context, service refs.Ref) (endpoints, error) {
	options := metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name}
	list, err := c.builtIn.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, options)
	if err != nil {
		return unknownEndpoints(source{"EndpointSlice", service.Namespace}, err)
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

func unknownEndpoints(s source, err error) (endpoints, error) {
	if unreadable(err) {
		return endpoints{Unreadable: gapOf(s, err).String()}, nil
	}
	return endpoints{}, err
}
