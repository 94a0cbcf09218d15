package refs

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// OldPoolGroup is the group of the InferencePool that preceded v1, a different resource.
const OldPoolGroup = "inference.networking.x-k8s.io"

// Backend is a route's reference to a pool or a Service.
type Backend struct {
	Ref

	// ZeroWeight is set if the route names it only with weight 0.
	ZeroWeight bool
}

// NearMiss is a reference that seems meant for a pool, and that no gateway will take for one.
type NearMiss struct {
	// Pool is the pool that was probably meant.
	Pool Ref
	// Group and Kind are as written, after defaulting.
	Group, Kind string
}

// backends collects the references in one route's spec.
type backends struct {
	namespace string
	named     []Backend
	missed    []NearMiss
}

func (b *backends) add(ref gatewayv1.BackendObjectReference, weight *int32) {
	group, kind := string(ptr.Deref(ref.Group, "")), Kind(ptr.Deref(ref.Kind, gatewayv1.Kind(KindService)))
	target := Ref{Kind: KindPool, Namespace: cmp.Or(string(ptr.Deref(ref.Namespace, "")), b.namespace), Name: string(ref.Name)}
	switch {
	case group == "" && kind == KindService:
		target.Kind = KindService
		fallthrough
	case group == inferencev1.GroupName && kind == KindPool:
		b.named = append(b.named, Backend{Ref: target, ZeroWeight: ptr.Deref(weight, 1) == 0})
	case isNearMiss(group, kind):
		b.missed = append(b.missed, NearMiss{Pool: target, Group: group, Kind: string(kind)})
	}
}

func (b *backends) addMirror(mirror *gatewayv1.HTTPRequestMirrorFilter) {
	if mirror != nil {
		b.add(mirror.BackendRef, nil)
	}
}

func isNearMiss(group string, kind Kind) bool {
	looksLikePool := strings.TrimSuffix(strings.ToLower(string(kind)), "s") == "inferencepool"
	switch group {
	case inferencev1.GroupName, OldPoolGroup:
		return looksLikePool || kind == KindService // the default, where the kind was left out
	case "", gatewayv1.GroupName:
		return looksLikePool
	default:
		return false
	}
}

func (b *backends) distinct() ([]Backend, []NearMiss) {
	slices.SortFunc(b.named, func(x, y Backend) int { return Compare(x.Ref, y.Ref) })
	var named []Backend
	for _, backend := range b.named {
		if last := len(named) - 1; last >= 0 && named[last].Ref == backend.Ref {
			named[last].ZeroWeight = named[last].ZeroWeight && backend.ZeroWeight
		} else {
			named = append(named, backend)
		}
	}
	slices.SortFunc(b.missed, compareNearMisses)
	return named, slices.Compact(b.missed)
}

func compareNearMisses(a, b NearMiss) int {
	return cmp.Or(Compare(a.Pool, b.Pool), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
}
