// Command gateway stands in for an inference gateway. It follows a route to its pool, asks
// the pool's picker for an endpoint, and passes on that endpoint's answer.
//
//	POST /routes/{namespace}/{name}   a request for an HTTPRoute
//	POST /pools/{namespace}/{name}    a request that reaches a pool without a route
//
// It never retries and always fails closed: any broken link is a 503 that says which.
// It shares no code with the operator, so that each can be checked against the other.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	runtimelog "sigs.k8s.io/controller-runtime/pkg/log"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// requestTimeout is long, so that a busy machine is not mistaken for a lost request.
const requestTimeout = 15 * time.Second

func main() {
	address := flag.String("address", ":8080", "Where to serve.")
	flag.Parse()
	runtimelog.SetLogger(klog.Background())
	objects, err := watch(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	g := gateway{objects: objects}
	mux := http.NewServeMux()
	mux.Handle("POST /routes/{namespace}/{name}", handle(g.serveRoute))
	mux.Handle("POST /pools/{namespace}/{name}", handle(g.servePool))
	server := &http.Server{Addr: *address, Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

// gateway serves requests from a cache of the cluster.
type gateway struct{ objects client.Reader }

// watch returns a filled cache of every kind that the gateway reads.
func watch(ctx context.Context) (client.Reader, error) {
	if err := errors.Join(gatewayv1.Install(scheme.Scheme), inferencev1.Install(scheme.Scheme)); err != nil {
		return nil, err
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, err
	}
	objects, err := cache.New(config, cache.Options{ReaderFailOnMissingInformer: true})
	if err != nil {
		return nil, err
	}
	for _, kind := range []client.Object{
		&gatewayv1.Gateway{}, &gatewayv1.HTTPRoute{}, &gatewayv1.ReferenceGrant{}, &inferencev1.InferencePool{},
		&corev1.Namespace{}, &corev1.Service{}, &discoveryv1.EndpointSlice{},
	} {
		if _, err := objects.GetInformer(ctx, kind); err != nil {
			return nil, err
		}
	}
	go func() { log.Fatal("the cache stopped: ", objects.Start(ctx)) }()
	if !objects.WaitForCacheSync(ctx) {
		return nil, errors.New("the cache did not sync")
	}
	return objects, nil
}

// handle answers with what serve returns for the object that the path names.
func handle(serve func(context.Context, client.ObjectKey) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		answer, err := serve(ctx, client.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = w.Write(answer)
	}
}
