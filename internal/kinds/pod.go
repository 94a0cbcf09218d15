package kinds

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// PodKind is the Pod. The operator caches none, and lists them only to judge the edit of a selector.
var PodKind = &Kind{Name: "Pod", Plural: "pods", Versions: []string{"v1"}, BuiltIn: true}

func init() { register(PodKind, &corev1.Pod{}, &corev1.PodList{}, summarizePod) }

func summarizePod(meta Object, pod *corev1.Pod) *Workload {
	w := workloadOf(meta, &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, nil, 0)
	w.Parent, w.Address = cmp.Or(leaderWorkerSetOf(pod), ownerOfPod(meta, pod)), pod.Status.PodIP
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		w.Replicas = 0
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			w.Ready = w.Replicas
		} else if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			w.Trouble = strings.TrimSpace(condition.Reason + " " + condition.Message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && w.Trouble == "" {
			w.Trouble = strings.TrimSpace(waiting.Reason + " " + waiting.Message)
		}
	}
	if w.Trouble == "" && pod.Status.Phase == corev1.PodPending {
		w.Trouble = string(corev1.PodPending)
	}
	return w
}

// ownerOfPod finds a Deployment without reading the ReplicaSet, whose name is the Deployment's and the template's hash.
func ownerOfPod(meta Object, pod *corev1.Pod) Ref {
	owner := ptr.Deref(meta.Controller, metav1.OwnerReference{})
	deployment, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	switch {
	case owner.Kind == StatefulSetKind.Name:
		return StatefulSetKind.Ref(meta.Namespace, owner.Name)
	case owner.Kind == "ReplicaSet" && hashed:
		return DeploymentKind.Ref(meta.Namespace, deployment)
	default:
		return Ref{}
	}
}
