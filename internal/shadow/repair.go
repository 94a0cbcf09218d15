package shadow

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
)

// These end when the Service in the way goes; to try again before that is of no use.
var (
	ErrNameTaken   = errors.New("it belongs to someone else, and is left alone")
	ErrTerminating = errors.New("it is being deleted, and comes back once it has gone")
)

// describingKeys are the labels and annotations that come and go with the pool's spec.
var describingKeys = []string{v1alpha1.PoolKey, v1alpha1.PickerKey, v1alpha1.PickerPortKey, v1alpha1.FailureModeKey}

// repair is the writes, in order, that make a Service what it should be. The zero value is none.
type repair struct {
	delete  bool
	patchTo *corev1.Service
	apply   bool
}

// repairFor returns the writes that turn have, which may be nil, into want.
func repairFor(have, want *corev1.Service) (repair, error) {
	if have == nil {
		return repair{apply: true}, nil
	}
	switch _, ours := PoolOf(have); {
	case !ours:
		return repair{}, ErrNameTaken
	case have.DeletionTimestamp != nil:
		return repair{}, ErrTerminating
	case have.Spec.ClusterIP != corev1.ClusterIPNone:
		return repair{delete: true, apply: true}, nil // nothing can be made headless afterwards
	}
	cleaned := withoutLeftovers(have, want)
	needed := repair{apply: !hasAll(cleaned, want)}
	if !equality.Semantic.DeepEqual(cleaned, have) {
		needed.patchTo = cleaned
	}
	return needed, nil
}

// withoutLeftovers returns the Service less what an apply might not take away,
// because a restore or an edit has given it another field manager.
func withoutLeftovers(have, want *corev1.Service) *corev1.Service {
	cleaned := have.DeepCopy()
	for _, key := range describingKeys {
		if _, wanted := want.Labels[key]; !wanted {
			delete(cleaned.Labels, key)
		}
		if _, wanted := want.Annotations[key]; !wanted {
			delete(cleaned.Annotations, key)
		}
	}
	owner := want.OwnerReferences[0]
	if slices.ContainsFunc(have.OwnerReferences, func(o metav1.OwnerReference) bool { return isPoolUsage(o) && o.UID != owner.UID }) {
		cleaned.OwnerReferences = append(slices.DeleteFunc(cleaned.OwnerReferences, isPoolUsage), owner)
	}
	for _, port := range have.Spec.Ports {
		if !slices.ContainsFunc(want.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol }) {
			cleaned.Spec.Ports = want.Spec.Ports
		}
	}
	return cleaned
}

// hasAll reports whether a Service has every field that we set.
func hasAll(have, want *corev1.Service) bool {
	return isSubset(want.Labels, have.Labels) && isSubset(want.Annotations, have.Annotations) &&
		containsAll(have.OwnerReferences, want.OwnerReferences) && containsAll(have.Spec.Ports, want.Spec.Ports) &&
		maps.Equal(have.Spec.Selector, want.Spec.Selector) && !have.Spec.PublishNotReadyAddresses &&
		ptr.Equal(have.Spec.IPFamilyPolicy, want.Spec.IPFamilyPolicy)
}

func isSubset(part, whole map[string]string) bool {
	for key, value := range part {
		if whole[key] != value {
			return false
		}
	}
	return true
}

func containsAll[T any](have, want []T) bool {
	for _, wanted := range want {
		if !slices.ContainsFunc(have, func(item T) bool { return equality.Semantic.DeepEqual(item, wanted) }) {
			return false
		}
	}
	return true
}
