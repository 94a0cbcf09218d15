package kinds

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const leaderWorkerSetLabels = "leaderworkerset.sigs.k8s.io/"

// LeaderWorkerSetKind is the LeaderWorkerSet, each of whose replicas is a group of Pods that serve one model together.
var LeaderWorkerSetKind = &Kind{
	Group: "leaderworkerset.x-k8s.io", Name: "LeaderWorkerSet", Plural: "leaderworkersets", Versions: []string{"v1"},
	Cached: true, Optional: true, Guard: workloadGuard,
	podLabels: []string{appsv1.PodIndexLabel + "=", leaderWorkerSetLabels + "worker-index=", leaderWorkerSetLabels + "group-index="},
}

type leaderWorkerSet = custom[struct {
	Replicas  *int32 `json:"replicas"`
	Templates struct {
		Leader *corev1.PodTemplateSpec `json:"leaderTemplate"`
		Worker corev1.PodTemplateSpec  `json:"workerTemplate"`
	} `json:"leaderWorkerTemplate"`
}, struct {
	ReadyReplicas int32 `json:"readyReplicas"`
}]

func init() {
	registerCustom(LeaderWorkerSetKind, func(meta Object, set *leaderWorkerSet) *Workload {
		templates := set.Spec.Templates
		w := workloadOf(meta, cmp.Or(templates.Leader, &templates.Worker), set.Spec.Replicas, set.Status.ReadyReplicas)
		w.Labels = w.Labels.with(leaderWorkerSetLabels+"name", set.Name)
		w.WorkerLabels = LabelsOf(templates.Worker.Labels).with(leaderWorkerSetLabels+"name", set.Name)
		return w
	})
}

// leaderWorkerSetOf goes by the label, because a group's workers are owned by its leader Pod.
func leaderWorkerSetOf(object metav1.Object) Ref {
	if name := object.GetLabels()[leaderWorkerSetLabels+"name"]; name != "" {
		return LeaderWorkerSetKind.Ref(object.GetNamespace(), name)
	}
	return Ref{}
}
