package idle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/internal/graph"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/kube"
	"github.com/poolwarden/poolwarden/internal/plugin"
)

// claimKind names a gap. Nothing but this verb reads claims, so the kind is not in the registry.
var claimKind = &kinds.Kind{Name: "ResourceClaim"}

// accelerators counts devices by the name of their extended resource or, for a claim, of their driver.
type accelerators map[string]int64

func (a accelerators) String() string {
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		counts = append(counts, fmt.Sprintf("%d %s", a[name], name))
	}
	return strings.Join(counts, ", ")
}

// inventory has the whole Pods and claims of some namespaces, because a graph's summaries have no resources.
type inventory struct {
	pods   map[kinds.Ref]*corev1.Pod
	claims map[kinds.Ref]*resourcev1.ResourceClaim
	// gaps has the claims, if those cannot be read.
	gaps plugin.Gaps
}

func readInventory(ctx context.Context, cluster *plugin.Cluster, namespace string) (inventory, error) {
	in := inventory{pods: map[kinds.Ref]*corev1.Pod{}, claims: map[kinds.Ref]*resourcev1.ResourceClaim{}}
	pods, err := kube.List[*corev1.Pod](ctx, cluster.Server, kinds.PodKind, namespace)
	if err != nil {
		return in, err
	}
	for _, pod := range pods {
		in.pods[kinds.PodKind.Ref(pod.Namespace, pod.Name)] = pod
	}
	if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return len(pod.Spec.ResourceClaims) > 0 }) {
		return in, nil
	}
	claims, err := cluster.BuiltIn.ResourceV1().ResourceClaims(namespace).List(ctx, metav1.ListOptions{})
	if kube.IsLasting(err) || apierrors.IsNotFound(err) {
		in.gaps.AddError(claimKind, namespace, err)
		return in, nil
	} else if err != nil {
		return in, err
	}
	for _, claim := range claims.Items {
		in.claims[claimKind.Ref(claim.Namespace, claim.Name)] = &claim
	}
	return in, nil
}

// held sums what the Pods of some servers hold. A Pod holds nothing until it has a node, and a shared claim counts once.
func (in inventory) held(servers ...graph.Server) accelerators {
	sum, claims := accelerators{}, sets.New[kinds.Ref]()
	for _, server := range servers {
		for _, summary := range podsOf(server) {
			if pod := in.pods[summary.Ref]; pod != nil && pod.Spec.NodeName != "" {
				sum.addExtended(pod)
				claims.Insert(claimsOf(pod)...)
			}
		}
	}
	for ref := range claims {
		if claim := in.claims[ref]; claim != nil && claim.Status.Allocation != nil {
			for _, device := range claim.Status.Allocation.Devices.Results {
				if !ptr.Deref(device.AdminAccess, false) {
					sum[device.Driver]++
				}
			}
		}
	}
	return sum
}

// podsOf returns the Pods of a server, which may be a Pod itself.
func podsOf(server graph.Server) []*kinds.Workload {
	if server.Kind == kinds.PodKind {
		return []*kinds.Workload{server.Workload}
	}
	return server.Pods
}

func (a accelerators) addExtended(pod *corev1.Pod) {
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		// An extended resource has a domain, which is not that of Kubernetes.
		if domain, _, qualified := strings.Cut(string(name), "/"); qualified && !strings.HasSuffix(domain, "kubernetes.io") && !amount.IsZero() {
			a[string(name)] += amount.Value()
		}
	}
}

func claimsOf(pod *corev1.Pod) (claims []kinds.Ref) {
	for _, claim := range pod.Spec.ResourceClaims {
		claims = append(claims, claimKind.Ref(pod.Namespace, ptr.Deref(claim.ResourceClaimName, "")))
	}
	// A claim that was made from a template is named only in the status.
	for _, claim := range pod.Status.ResourceClaimStatuses {
		claims = append(claims, claimKind.Ref(pod.Namespace, ptr.Deref(claim.ResourceClaimName, "")))
	}
	return claims
}
