package faults

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/test/fixture"
)

// putWorkload writes a Deployment or a StatefulSet of one replica, and then its status, as its controller would.
type putWorkload struct {
	At    place
	App   string
	Ready bool
	Stack stack
}

func (a putWorkload) do(ctx context.Context, r *run) error {
	err := r.put(ctx, a.At, func(object client.Object) {
		spec := workloadFixture("", a.At.Name, a.App).Spec
		switch workload := object.(type) {
		case *appsv1.Deployment:
			workload.Spec.Replicas, workload.Spec.Selector, workload.Spec.Template = spec.Replicas, spec.Selector, spec.Template
		case *appsv1.StatefulSet:
			workload.Spec.Replicas, workload.Spec.Selector, workload.Spec.Template = spec.Replicas, spec.Selector, spec.Template
		}
		r.install(object, a.Stack)
	})
	object, found := r.fetch(ctx, a.At)
	if err != nil || !found {
		return err
	}
	ready := map[bool]int32{true: 1}[a.Ready]
	switch workload := object.(type) {
	case *appsv1.Deployment:
		workload.Status = appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: ready}
	case *appsv1.StatefulSet:
		workload.Status = appsv1.StatefulSetStatus{Replicas: 1, ReadyReplicas: ready}
	}
	return r.update(ctx, object, func(ctx context.Context) error { return r.person.Status().Update(ctx, object) })
}

// workloadFixture declares every port, so that it can be a picker or the servers of any pool.
func workloadFixture(namespace, name, app string) *appsv1.Deployment {
	workload := fixture.Deployment(namespace, name, app, fixture.PickerPort)
	container := &workload.Spec.Template.Spec.Containers[0]
	container.Ports = append(container.Ports, corev1.ContainerPort{ContainerPort: fixture.TargetPort}, corev1.ContainerPort{ContainerPort: fixture.TargetPort + 1})
	return workload
}

// scale takes a workload to 0 replicas, by an update or through its scale subresource.
type scale struct {
	At                    place
	Subresource, BySystem bool
}

func (a scale) do(ctx context.Context, r *run) error {
	object, found := r.fetch(ctx, a.At)
	if !found {
		return nil
	}
	send := updateToZero
	if a.Subresource {
		send = scaleToZero
	}
	return r.send(ctx, object, request{version: object.GetResourceVersion(), scaling: true}, func(ctx context.Context) error { return send(ctx, r.as(a.BySystem), object) })
}

func updateToZero(ctx context.Context, c client.Client, workload client.Object) error {
	return c.Patch(ctx, workload, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"replicas":0}}`)))
}

func scaleToZero(ctx context.Context, c client.Client, workload client.Object) error {
	zero := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: workload.GetNamespace(), Name: workload.GetName()}}
	return c.SubResource("scale").Update(ctx, workload, client.WithSubResourceBody(zero))
}

// putGateway writes a Gateway that takes the routes of every namespace if it is shared, and else only those of its own.
type putGateway struct {
	At     place
	Shared bool
}

func (a putGateway) do(ctx context.Context, r *run) error {
	return r.put(ctx, a.At, func(object client.Object) {
		spec := fixture.Gateway("", "").Spec
		if !a.Shared {
			spec.Listeners[0].AllowedRoutes.Namespaces.From = new(gatewayv1.NamespacesFromSame)
		}
		object.(*gatewayv1.Gateway).Spec = spec
	})
}
