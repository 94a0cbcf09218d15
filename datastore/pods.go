package datastore

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
)

// activePortsAnnotation lists the target ports on which a Pod serves, separated by commas.
const activePortsAnnotation = "inference.networking.k8s.io/active-ports"

// PodOptions narrows what a Pod source watches. The zero value serves every pool in the cluster.
type PodOptions struct {
	// Namespace limits the watch to one namespace.
	Namespace string
	// Labels limits the watch to the Pods that carry all of these.
	Labels map[string]string
}

// NewPodSource returns a Source that takes endpoints from the Pods that each
// pool selects. It needs to list and watch Pods.
func NewPodSource(client kubernetes.Interface, options PodOptions) *Source {
	return newSource(kind{
		example:   &corev1.Pod{},
		listWatch: listWatch(client, client.CoreV1().Pods(options.Namespace), options.Labels),
		strip:     stripPod,
		newIndex:  newPodIndex,
	})
}

// label is one label in one namespace. Interned, it costs each Pod one pointer.
type label = unique.Handle[namespacedLabel]

type namespacedLabel struct{ namespace, key, value string }

func intern(namespace string, labels map[string]string) []label {
	interned := make([]label, 0, len(labels))
	for key, value := range labels {
		interned = append(interned, unique.Make(namespacedLabel{namespace, key, value}))
	}
	return interned
}

// pod is what is kept of a Pod.
type pod struct {
	recordKey

	labels []label
	// addresses is empty for a Pod that is no endpoint: one that has not started, or has finished.
	addresses []netip.Addr
	// activePorts is nil if all ports are active.
	activePorts        []uint16
	ready, terminating bool
}

func stripPod(object any) record {
	if stripped, ok := object.(*pod); ok {
		return stripped
	}
	full := object.(*corev1.Pod)
	stripped := &pod{recordKey: recordKey{keyOf(full)}, addresses: addressesOf(&full.Status)}
	if len(stripped.addresses) == 0 {
		return stripped
	}
	stripped.labels = intern(full.Namespace, full.Labels)
	stripped.terminating = full.DeletionTimestamp != nil
	stripped.ready = slices.ContainsFunc(full.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
	if list, ok := full.Annotations[activePortsAnnotation]; ok {
		stripped.activePorts = parsePorts(list)
	}
	return stripped
}

func addressesOf(status *corev1.PodStatus) []netip.Addr {
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		return nil // its address may already be another Pod's
	}
	ips := status.PodIPs
	if len(ips) == 0 && status.PodIP != "" {
		ips = []corev1.PodIP{{IP: status.PodIP}}
	}
	var addresses []netip.Addr
	for _, ip := range ips {
		if address, err := netip.ParseAddr(ip.IP); err == nil {
			addresses = append(addresses, address)
		}
	}
	return sortedAddresses(addresses)
}

// parsePorts skips what is not a port number, as other pickers do, and never returns nil.
func parsePorts(list string) []uint16 {
	ports := []uint16{}
	for item := range strings.SplitSeq(list, ",") {
		if port, err := strconv.ParseUint(strings.TrimSpace(item), 10, 16); err == nil {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}

func (p *pod) matches(selector []label) bool {
	return !slices.ContainsFunc(selector, func(wanted label) bool { return !slices.Contains(p.labels, wanted) })
}

func (p *pod) endpoint(pool *Pool) Endpoint {
	ports := pool.TargetPorts
	if p.activePorts != nil {
		ports = slices.DeleteFunc(slices.Clone(ports), func(port uint16) bool { return !slices.Contains(p.activePorts, port) })
	}
	return Endpoint{
		Name:        p.key.Name,
		Addresses:   p.addresses,
		Ports:       ports,
		Ready:       p.ready && !p.terminating && len(ports) > 0,
		Terminating: p.terminating,
	}
}
