package resource

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Object is a pointer to an API type.
type Object interface {
	metav1.Object
	runtime.Object
}

// Client reads one kind. Its gets and lists are consistent: they show every
// write that was acknowledged before they were sent.
type Client[O Object] struct {
	Kind[O]

	server *Server
	// rest has a client for each of the kind's versions; served indexes the one in use.
	rest   []rest.Interface
	served atomic.Int64
}

// For returns a client for a kind.
func For[O Object](server *Server, kind Kind[O]) *Client[O] {
	c := &Client[O]{Kind: kind, server: server}
	for _, version := range kind.versions {
		groupVersion := schema.GroupVersion{Group: kind.group, Version: version}
		scheme := runtime.NewScheme()
		scheme.AddKnownTypes(groupVersion, kind.object, kind.list)
		metav1.AddToGroupVersion(scheme, groupVersion)

		config := rest.CopyConfig(server.config)
		config.GroupVersion, config.APIPath = &groupVersion, "/apis"
		config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		if kind.group == "" {
			config.APIPath = "/api"
		}
		if kind.builtIn {
			config.ContentType = runtime.ContentTypeProtobuf
		}
		client, err := rest.RESTClientForConfigAndClient(config, server.httpClient)
		utilruntime.Must(err) // Connect has made clients from the same configuration
		c.rest = append(c.rest, client)
	}
	return c
}

// Get returns an object, or a NotFound error.
func (c *Client[O]) Get(ctx context.Context, key types.NamespacedName) (O, error) {
	object := c.New()
	if len(rest.IsValidPathSegmentName(key.Name)) > 0 {
		// A reference can hold any text, and no object has such a name.
		return object, apierrors.NewNotFound(schema.GroupResource{Group: c.group, Resource: c.plural}, key.Name)
	}
	return object, c.request(c.served.Load(), key.Namespace).Name(key.Name).Do(ctx).Into(object)
}

// List returns the objects in a namespace, or in all. A kind whose CRD is confirmed absent has none.
func (c *Client[O]) List(ctx context.Context, namespace string) ([]O, error) {
	list, err := c.RawList(ctx, namespace, metav1.ListOptions{})
	if errors.Is(err, ErrAbsent) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objects := make([]O, 0, meta.LenList(list))
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(O))
		return nil
	})
	return objects, err
}

// RawList returns a list as the API server sent it, or ErrAbsent.
func (c *Client[O]) RawList(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error) {
	list := c.NewList()
	read := func(version int64) error {
		return c.request(version, namespace).VersionedParams(&options, metav1.ParameterCodec).Do(ctx).Into(list)
	}
	err := read(c.served.Load())
	if apierrors.IsNotFound(err) && !c.builtIn {
		err = c.readAnotherVersion(ctx, read)
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", c.Name(), err)
	}
	return list, nil
}

// readAnotherVersion follows up a 404, which alone does not show that there are
// no objects: the CRD may serve another version, or be new to this API server.
func (c *Client[O]) readAnotherVersion(ctx context.Context, read func(version int64) error) error {
	served, err := c.server.servedVersion(ctx, c.Name(), c.versions)
	if apierrors.IsForbidden(err) && c.server.TrustNotFound {
		return c.tryEveryVersion(read)
	} else if err != nil {
		return err
	}
	c.served.Store(int64(served))
	return read(int64(served))
}

func (c *Client[O]) tryEveryVersion(read func(version int64) error) error {
	for version := range int64(len(c.versions)) {
		if err := read(version); !apierrors.IsNotFound(err) {
			c.served.Store(version)
			return err
		}
	}
	return ErrAbsent
}

// Watch watches all namespaces.
func (c *Client[O]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return c.request(c.served.Load(), "").VersionedParams(&options, metav1.ParameterCodec).Watch(ctx)
}

// New returns an empty object.
func (c *Client[O]) New() O { return c.object.DeepCopyObject().(O) }

// NewList returns an empty list.
func (c *Client[O]) NewList() runtime.Object { return c.list.DeepCopyObject() }

func (c *Client[O]) request(version int64, namespace string) *rest.Request {
	return c.rest[version].Get().NamespaceIfScoped(namespace, namespace != "").Resource(c.plural)
}
