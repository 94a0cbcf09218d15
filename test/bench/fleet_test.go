package bench

import (
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/shadow"
	"github.com/poolwarden/poolwarden/test/fixture"
)

const routesPerPool, endpointsPerPool = 5, 10

// fleet is the pools of one namespace, with a picker Service each.
type fleet struct {
	*lab

	pools   []*inferencev1.InferencePool
	pickers []*corev1.Service
}

// newFleet creates n pools in a new namespace.
func (l *lab) newFleet(n int) fleet {
	f := fleet{l.nextDoor(), make([]*inferencev1.InferencePool, n), make([]*corev1.Service, n)}
	f.each(n, func(i int) error {
		f.pools[i], f.pickers[i] = fixture.Pool(f.Namespace, name("pool", i), name("epp", i)), fixture.Service(f.Namespace, name("epp", i))
		return errors.Join(f.client.Create(f.ctx, f.pickers[i]), f.client.Create(f.ctx, f.pools[i]))
	})
	return f
}

func (f fleet) addRoutes() fleet {
	f.createEach(routesPerPool*len(f.pools), func(i int) client.Object {
		return fixture.HTTPRoute(f.Namespace, name("route", i), f.pools[i/routesPerPool])
	})
	return f
}

// addWorkloads gives each pool a Deployment of model servers and one of pickers.
func (f fleet) addWorkloads(create func(client.Object) error) {
	f.each(len(f.pools), func(i int) error {
		pool, picker := f.pools[i].Name, f.pickers[i].Name
		return errors.Join(create(fixture.Deployment(f.Namespace, pool, pool, fixture.TargetPort)), create(fixture.Deployment(f.Namespace, picker, picker, fixture.PickerPort)))
	})
}

// addEndpoints gives each pool a slice, as the EndpointSlice controller would for its Pods, and waits until the operator has counted them.
func (f fleet) addEndpoints() {
	changes := f.watch(&v1alpha1.PoolUsageList{})
	defer changes.Stop()
	var counted sync.WaitGroup // The API server ends a watch that is not read.
	defer counted.Wait()
	counted.Go(func() {
		f.await(changes, len(f.pools), func(e watch.Event) bool {
			return e.Object.(*v1alpha1.PoolUsage).Status.Endpoints.Ready == endpointsPerPool
		})
	})
	f.createEach(len(f.pools), func(i int) client.Object {
		service := shadow.Desired(kinds.PoolOf(f.pools[i]), "")
		service.Labels[discoveryv1.LabelServiceName] = service.Name
		slice := &discoveryv1.EndpointSlice{
			ObjectMeta:  metav1.ObjectMeta{Namespace: f.Namespace, Name: name("slice", i), Labels: service.Labels},
			AddressType: discoveryv1.AddressTypeIPv4,
			Ports:       []discoveryv1.EndpointPort{{Name: &service.Spec.Ports[0].Name, Port: &service.Spec.Ports[0].Port}},
		}
		for pod := i * endpointsPerPool; pod < (i+1)*endpointsPerPool; pod++ {
			slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
				Addresses: []string{address(pod)}, NodeName: new(fixture.NodeName), Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
				TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: f.Namespace, Name: name("model-server", pod)},
			})
		}
		return slice
	})
}
