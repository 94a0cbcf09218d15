package kinds

import appsv1 "k8s.io/api/apps/v1"

// DeploymentKind is the Deployment.
var DeploymentKind = &Kind{
	Group: appsv1.GroupName, Name: "Deployment", Plural: "deployments", Versions: []string{"v1"},
	BuiltIn: true, Cached: true, Optional: true, Guard: workloadGuard,
}

func init() {
	register(DeploymentKind, &appsv1.Deployment{}, &appsv1.DeploymentList{}, func(meta Object, d *appsv1.Deployment) *Workload {
		return workloadOf(meta, &d.Spec.Template, d.Spec.Replicas, d.Status.ReadyReplicas)
	})
}
