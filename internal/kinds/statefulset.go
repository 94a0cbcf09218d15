package kinds

import appsv1 "k8s.io/api/apps/v1"

// StatefulSetKind is the StatefulSet.
var StatefulSetKind = &Kind{
	Group: appsv1.GroupName, Name: "StatefulSet", Plural: "statefulsets", Versions: []string{"v1"},
	BuiltIn: true, Cached: true, Optional: true, Guard: workloadGuard,
	podLabels: []string{appsv1.PodIndexLabel + "="},
}

func init() {
	register(StatefulSetKind, &appsv1.StatefulSet{}, &appsv1.StatefulSetList{}, func(meta Object, s *appsv1.StatefulSet) *Workload {
		w := workloadOf(meta, &s.Spec.Template, s.Spec.Replicas, s.Status.ReadyReplicas)
		w.Labels, w.Parent = w.Labels.with(appsv1.StatefulSetPodNameLabel, s.Name+"-0"), leaderWorkerSetOf(s)
		return w
	})
}
