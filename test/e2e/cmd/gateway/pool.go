package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"

	"github.com/poolwarden/poolwarden/test/pickertest"
)

// servePool sends a request to the endpoint that a pool's picker chooses.
// Each request makes its own connections, so that none outlives the path that it was made for.
func (g gateway) servePool(ctx context.Context, key client.ObjectKey) ([]byte, error) {
	var pool inferencev1.InferencePool
	if err := g.objects.Get(ctx, key, &pool); err != nil {
		return nil, err
	}
	pickers, err := g.readyPickers(ctx, &pool)
	if err != nil {
		return nil, err
	}
	if len(pickers) == 0 {
		return nil, fmt.Errorf("the picker of %s has no ready endpoint", key)
	}
	endpoint, err := pick(ctx, pickers[rand.N(len(pickers))]) //nolint:gosec // it spreads load, and guards nothing
	if err != nil {
		return nil, fmt.Errorf("asking the picker of %s: %w", key, err)
	}
	return forward(ctx, endpoint)
}

// readyPickers returns the addresses behind a pool's picker Service. Like Envoy, the
// gateway takes them from EndpointSlices and does not use the Service's cluster IP.
func (g gateway) readyPickers(ctx context.Context, pool *inferencev1.InferencePool) ([]string, error) {
	ref := pool.Spec.EndpointPickerRef
	if ref == nil || ref.Port == nil {
		return nil, fmt.Errorf("the pool %s names no picker Service and port", pool.Name)
	}
	var service corev1.Service
	if err := g.objects.Get(ctx, client.ObjectKey{Namespace: pool.Namespace, Name: string(ref.Name)}, &service); err != nil {
		return nil, err
	}
	index := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == int32(ref.Port.Number) })
	if index < 0 {
		return nil, fmt.Errorf("the Service %s has no port %d", service.Name, ref.Port.Number)
	}
	var list discoveryv1.EndpointSliceList
	if err := g.objects.List(ctx, &list, client.InNamespace(service.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name}); err != nil {
		return nil, err
	}
	var addresses []string
	for _, slice := range list.Items {
		addresses = append(addresses, readyAddresses(&slice, service.Spec.Ports[index].Name)...)
	}
	return addresses, nil
}

func readyAddresses(slice *discoveryv1.EndpointSlice, portName string) (addresses []string) {
	for _, port := range slice.Ports {
		if ptr.Deref(port.Name, "") != portName || port.Port == nil {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				addresses = append(addresses, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*port.Port))))
			}
		}
	}
	return addresses
}

// pick asks a picker for a destination, and returns the first of its choices.
func pick(ctx context.Context, picker string) (string, error) {
	conn, err := grpc.NewClient("passthrough:///"+picker, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	process, err := extprocv3.NewExternalProcessorClient(conn).Process(ctx)
	if err != nil {
		return "", err
	}
	stream := pickertest.Stream{ExternalProcessor_ProcessClient: process}
	destinations, err := stream.Route(pickertest.RequestHeaders(true))
	first, _, _ := strings.Cut(destinations, ",")
	return first, err
}

// forward returns a model server's answer.
func forward(ctx context.Context, endpoint string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+endpoint+"/v1/completions", http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the model server at %s answered %s", endpoint, response.Status)
	}
	return io.ReadAll(response.Body)
}
