package kinds

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const prefillLabel = Labels(",llm-d.ai/role=prefill,")

// workloadGuard lets scaling and template edits through to the webhook.
var workloadGuard = Guard{OnDelete: always, OnEdit: specChanged, Scalable: true, InheritsMode: true}

// Workload summarizes something that runs Pods from a template. A Pod is summarized as a workload of one.
type Workload struct {
	Object
	Template

	// Replicas is how many Pods are wanted, and Ready how many of those are ready.
	Replicas, Ready int32
	// Parent is the workload that this one belongs to, if any.
	Parent Ref
	// Trouble says why a Pod is not ready, if its status does.
	Trouble string
	// Address is a Pod's IP address, once it has one.
	Address string
}

// Workloads returns the kinds that run Pods.
func Workloads() []*Kind { return Where(func(kind *Kind) bool { return kind.Guard.Scalable }) }

// Unmatched returns the labels of a selector that the workload's Pods would lack.
func (w *Workload) Unmatched(selector Labels) []Labels {
	var missing []Labels
	for label := range selector.Each() {
		if !w.has(w.Labels, label) {
			missing = append(missing, label)
		}
	}
	return missing
}

// Matches reports whether a selector picks the workload's Pods. An empty one picks none.
func (w *Workload) Matches(selector Labels) bool {
	matches := func(labels Labels) bool {
		for label := range selector.Each() {
			if !w.has(labels, label) {
				return false
			}
		}
		return true
	}
	return selector != "" && (matches(w.Labels) || (w.WorkerLabels != "" && matches(w.WorkerLabels)))
}

func (w *Workload) has(labels, label Labels) bool {
	return labels.Has(label) || w.Kind.sets(label)
}

func (k *Kind) sets(label Labels) bool {
	return slices.ContainsFunc(k.podLabels, func(prefix string) bool { return strings.HasPrefix(string(label[1:]), prefix) })
}

// SetByController reports whether a set of one is a label that Pods may have although their template does not.
func (l Labels) SetByController() bool {
	return slices.ContainsFunc(registry, func(kind *Kind) bool { return kind.sets(l) })
}

// OnlyPrefills reports whether the workload only does the first stage of a request, and so answers none by itself.
func (w *Workload) OnlyPrefills() bool { return w.Labels.Has(prefillLabel) }

// Scaled returns a copy that wants another number of replicas.
func (w *Workload) Scaled(replicas int32) *Workload {
	scaled := *w
	scaled.Replicas, scaled.Ready = replicas, min(w.Ready, replicas)
	return &scaled
}

func workloadOf(meta Object, template *corev1.PodTemplateSpec, replicas *int32, ready int32) *Workload {
	w := &Workload{Object: meta, Template: templateOf(template), Ready: ready}
	return w.Scaled(ptr.Deref(replicas, 1))
}
