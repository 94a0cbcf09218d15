package kube

import (
	"context"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

// kindClient reads one kind.
type kindClient struct {
	kind         *kinds.Kind
	server       *Server
	metadataOnly bool
	// rest has a client for each of the kind's versions, and served indexes the one in use.
	rest   []rest.Interface
	served atomic.Int64
}

func (s *Server) client(kind *kinds.Kind) *kindClient {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.clients[kind]; c != nil {
		return c
	}
	c := &kindClient{kind: kind, server: s}
	_, c.metadataOnly = kind.New().(*metav1.PartialObjectMetadata)
	for _, version := range kind.Versions {
		groupVersion := schema.GroupVersion{Group: kind.Group, Version: version}
		scheme := runtime.NewScheme()
		scheme.AddKnownTypeWithName(groupVersion.WithKind(kind.Name), kind.New())
		scheme.AddKnownTypeWithName(groupVersion.WithKind(kind.Name+"List"), kind.NewList())
		metav1.AddToGroupVersion(scheme, groupVersion)
		utilruntime.Must(metav1.AddMetaToScheme(scheme))

		config := rest.CopyConfig(s.config)
		config.GroupVersion, config.APIPath = &groupVersion, "/apis"
		config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		if kind.Group == "" {
			config.APIPath = "/api"
		}
		if kind.BuiltIn {
			config.ContentType = runtime.ContentTypeProtobuf
		}
		client, err := rest.RESTClientForConfigAndClient(config, s.httpClient)
		utilruntime.Must(err) // Connect has made clients from the same configuration.
		c.rest = append(c.rest, client)
	}
	s.clients[kind] = c
	return c
}

func (c *kindClient) request(version int64, namespace string, isList bool) *rest.Request {
	request := c.rest[version].Get().NamespaceIfScoped(namespace, namespace != "").Resource(c.kind.Plural)
	if c.metadataOnly {
		as := "PartialObjectMetadata"
		if isList {
			as += "List"
		}
		request.SetHeader("Accept", "application/json;g=meta.k8s.io;v=v1;as="+as)
	}
	return request
}

// list returns a list as the API server sent it, or errAbsent.
func (c *kindClient) list(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error) {
	list := c.kind.NewList()
	read := func(version int64) error {
		return c.request(version, namespace, true).VersionedParams(&options, metav1.ParameterCodec).Do(ctx).Into(list)
	}
	err := read(c.served.Load())
	if apierrors.IsNotFound(err) && !c.kind.BuiltIn {
		err = c.readAnotherVersion(ctx, read)
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", c.kind.Resource().GroupResource(), err)
	}
	return list, nil
}

// readAnotherVersion follows up a 404, which alone does not show that there are
// no objects: the CRD may serve another version, or be new to this API server.
func (c *kindClient) readAnotherVersion(ctx context.Context, read func(version int64) error) error {
	served, err := c.server.servedVersion(ctx, c.kind)
	if err == nil {
		c.served.Store(served)
		return read(served)
	} else if !apierrors.IsForbidden(err) || !c.server.TrustNotFound {
		return err
	}
	for version := range int64(len(c.rest)) {
		if err := read(version); !apierrors.IsNotFound(err) {
			c.served.Store(version)
			return err
		}
	}
	return errAbsent
}

func (c *kindClient) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return c.request(c.served.Load(), "", false).VersionedParams(&options, metav1.ParameterCodec).Watch(ctx)
}
