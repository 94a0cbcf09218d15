package datastore_test

import (
	"context"
	"fmt"
	"net/netip"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/poolwarden/poolwarden/datastore"
	"github.com/poolwarden/poolwarden/test/fixture"
)

func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	// In a cluster, use kubernetes.NewForConfig.
	client := fake.NewClientset(
		fixture.Pod("models", "llama-0", "llama", "192.0.2.1"),
		fixture.Pod("models", "llama-1", "llama", "2001:db8::1"),
		fixture.Pod("models", "web-0", "web", "192.0.2.2"),
	)
	source := datastore.NewPodSource(client, datastore.PodOptions{Namespace: "models"})
	go source.Run(ctx)

	// Call SetPool and DeletePool from the handlers of an InferencePool informer.
	source.SetPool(fixture.Pool("models", "llama", ""))

	key := types.NamespacedName{Namespace: "models", Name: "llama"}
	snapshot, err := source.Wait(ctx, key, func(s *datastore.Snapshot) bool { return s != nil })
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%d of %d ready\n", snapshot.Ready, snapshot.Total)
	for _, endpoint := range snapshot.Endpoints {
		fmt.Println(endpoint.Name, netip.AddrPortFrom(endpoint.Addresses[0], endpoint.Ports[0]))
	}
	// Output:
	// 2 of 2 ready
	// llama-0 192.0.2.1:8000
	// llama-1 [2001:db8::1]:8000
}
