package faults

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// place names an object in the namespace that a lane works in, or that namespace itself.
type place struct {
	Resource resource
	Lane     int
	Name     string
}

func (p place) String() string { return fmt.Sprintf("%s/%d/%s", p.Resource, p.Lane, p.Name) }

// stack says what an object is installed as a part of.
type stack string

const (
	alone      stack = ""
	inRelease  stack = "release"
	underOwner stack = "owner"
	// underPool is for a route that its only backend owns.
	underPool stack = "pool"
)

type putPool struct {
	At          place
	Picker, App string
	Ports       int
	Stack       stack
}

func (a putPool) do(ctx context.Context, r *run) error {
	return r.put(ctx, a.At, func(object client.Object) {
		spec := fixture.Pool("", a.App, a.Picker).Spec
		spec.TargetPorts = []inferencev1.Port{{Number: fixture.TargetPort}, {Number: fixture.TargetPort + 1}}[:a.Ports]
		object.(*inferencev1.InferencePool).Spec = spec
		r.install(object, a.Stack)
	})
}

type putService struct {
	At    place
	App   string
	Stack stack
}

func (a putService) do(ctx context.Context, r *run) error {
	return r.put(ctx, a.At, func(object client.Object) {
		service, spec := object.(*corev1.Service), fixture.Service("", a.App).Spec
		service.Spec.Selector, service.Spec.Ports = spec.Selector, spec.Ports
		r.install(object, a.Stack)
	})
}

// putPod runs a Pod, or relabels it and changes its readiness.
type putPod struct {
	At    place
	App   string
	Ready bool
}

func (a putPod) do(ctx context.Context, r *run) error {
	address := "192.0.2.1" + strings.TrimPrefix(a.At.Name, "x")
	wanted := fixture.Pod("", "", a.App, address)
	if !a.Ready {
		wanted.Status.Conditions[0].Status = corev1.ConditionFalse
	}
	err := r.put(ctx, a.At, func(object client.Object) {
		pod := object.(*corev1.Pod)
		if pod.Labels = wanted.Labels; pod.UID == "" {
			pod.Spec = wanted.Spec
		}
	})
	if err != nil {
		return err
	}
	object, found := r.fetch(ctx, a.At)
	if !found {
		return nil
	}
	pod := object.(*corev1.Pod)
	wanted.Status.QOSClass = pod.Status.QOSClass
	pod.Status = wanted.Status
	return r.update(ctx, pod, func(ctx context.Context) error { return r.person.Status().Update(ctx, pod) })
}

// putGrant lets the routes of From's kind and namespace use To, or all of its kind if it has no name.
type putGrant struct{ At, From, To place }

func (a putGrant) do(ctx context.Context, r *run) error {
	to := gatewayv1.ReferenceGrantTo{Kind: gatewayv1.Kind(kinds[a.To.Resource].name)}
	if a.To.Resource == pools {
		to.Group = inferencev1.GroupName
	}
	if a.To.Name != "" {
		to.Name = new(gatewayv1.ObjectName(a.To.Name))
	}
	return r.put(ctx, a.At, func(object client.Object) {
		object.(*gatewayv1.ReferenceGrant).Spec = gatewayv1.ReferenceGrantSpec{
			From: []gatewayv1.ReferenceGrantFrom{{
				Group: gatewayv1.GroupName, Kind: gatewayv1.Kind(kinds[a.From.Resource].name), Namespace: gatewayv1.Namespace(r.namespace(a.From.Lane)),
			}},
			To: []gatewayv1.ReferenceGrantTo{to},
		}
	})
}

// annotate sets an annotation, or removes it if the value is empty.
type annotate struct {
	At         place
	Key, Value string
}

func (a annotate) do(ctx context.Context, r *run) error {
	return r.edit(ctx, a.At, func(object client.Object) { setAnnotation(object, a.Key, a.Value) })
}

func setAnnotation(object client.Object, key, value string) {
	annotations := fixture.Annotated(object, key, value).GetAnnotations()
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
}

// finalize adds or removes another controller's finalizer.
type finalize struct {
	At  place
	Add bool
}

func (a finalize) do(ctx context.Context, r *run) error {
	return r.edit(ctx, a.At, func(object client.Object) {
		if a.Add {
			controllerutil.AddFinalizer(object, otherFinalizer)
		} else {
			controllerutil.RemoveFinalizer(object, otherFinalizer)
		}
	})
}

// strip is a PUT without finalizers or labels, as kubectl replace sends. Force sets the mode none in it.
type strip struct {
	At    place
	Force bool
}

func (strip) kind() string { return "PUT without the finalizer" }

func (a strip) do(ctx context.Context, r *run) error {
	object, found := r.fetch(ctx, a.At)
	if !found {
		return nil
	}
	protected := carries(object, v1alpha1.Finalizer)
	object.SetFinalizers(nil)
	object.SetLabels(nil)
	if a.Force {
		setAnnotation(object, v1alpha1.ProtectionAnnotation, string(v1alpha1.ModeNone))
	}
	return r.update(ctx, object, func(ctx context.Context) error {
		err := r.person.Update(ctx, object)
		if err == nil && protected {
			r.tally.fault(a)
		}
		return err
	})
}

// wipeStatus replaces a status, as some gateways do. Own leaves that gateway's entry on a pool.
type wipeStatus struct {
	At  place
	Own bool
}

func (wipeStatus) kind() string { return "status wiped" }

func (a wipeStatus) do(ctx context.Context, r *run) error {
	object, found := r.fetch(ctx, a.At)
	if !found {
		return nil
	}
	var published bool
	switch object := object.(type) {
	case *corev1.Service:
		published, object.Status.Conditions = len(object.Status.Conditions) > 0, nil
	case *v1alpha1.PoolUsage:
		published, object.Status = len(object.Status.Conditions) > 0, v1alpha1.PoolUsageStatus{}
	case *inferencev1.InferencePool:
		published, object.Status.Parents = hasParent(object, object.Name), []inferencev1.ParentStatus{}
		if a.Own {
			object.Status.Parents = []inferencev1.ParentStatus{{ControllerName: "example.com/gateway", ParentRef: inferencev1.ParentReference{Name: otherGateway}}}
		}
	}
	return r.update(ctx, object, func(ctx context.Context) error {
		err := r.person.Status().Update(ctx, object)
		if err == nil && published {
			r.tally.fault(a)
		}
		return err
	})
}

type remove struct {
	At          place
	Propagation metav1.DeletionPropagation
	BySystem    bool
}

func (a remove) do(ctx context.Context, r *run) error {
	object, found := r.fetch(ctx, a.At)
	if !found {
		return nil
	}
	return r.send(ctx, object, request{bySystem: a.BySystem, orphaning: a.Propagation == metav1.DeletePropagationOrphan}, func(ctx context.Context) error {
		return r.as(a.BySystem).Delete(ctx, object, client.PropagationPolicy(a.Propagation), client.Preconditions{UID: new(object.GetUID())})
	})
}

// removeShadow deletes a pool's shadow Service.
type removeShadow struct{ Of place }

func (a removeShadow) do(ctx context.Context, r *run) error {
	return remove{At: place{services, a.Of.Lane, v1alpha1.ShadowServiceName(a.Of.Name)}, Propagation: metav1.DeletePropagationBackground}.do(ctx, r)
}

// clearRoutes deletes all routes in a lane's namespace.
type clearRoutes struct{ Lane int }

func (a clearRoutes) do(ctx context.Context, r *run) error {
	for _, kind := range routeKinds {
		route := r.object(place{kind, a.Lane, ""})
		if err := r.send(ctx, route, request{}, func(ctx context.Context) error {
			return r.person.DeleteAllOf(ctx, route, client.InNamespace(route.GetNamespace()))
		}); err != nil {
			return err
		}
	}
	return nil
}

// moveOn gives a lane a new namespace.
type moveOn struct{ Lane int }

func (a moveOn) do(ctx context.Context, r *run) error {
	return patiently(ctx, "a new namespace", func() error { return r.openNamespace(ctx, a.Lane) })
}

type pause struct{ For time.Duration }

func (a pause) do(context.Context, *run) error {
	time.Sleep(a.For)
	return nil
}

// awaitFinalizer gives the operator a moment to protect an object. Under faults it may not.
type awaitFinalizer struct{ At place }

func (a awaitFinalizer) do(_ context.Context, r *run) error {
	key := client.ObjectKeyFromObject(r.object(a.At))
	briefly(500*time.Millisecond, func() bool { return carries(r.journal.latest().objects[a.At.Resource][key], v1alpha1.Finalizer) })
	return nil
}

// object returns an object with only its name.
func (r *run) object(at place) client.Object {
	object := kinds[at.Resource].new()
	if at.Resource == namespaces {
		object.SetName(r.namespace(at.Lane))
	} else {
		object.SetNamespace(r.namespace(at.Lane))
		object.SetName(at.Name)
	}
	return object
}

// install marks an object as a part of its namespace's one Helm release, or of its one owner.
func (r *run) install(object client.Object, s stack) {
	release := map[stack]string{inRelease: object.GetNamespace()}[s]
	setAnnotation(object, helmRelease, release)
	setAnnotation(object, helmNamespace, release)
	object.SetOwnerReferences(nil)
	if s == underOwner {
		object.SetOwnerReferences([]metav1.OwnerReference{r.owner})
	}
}
