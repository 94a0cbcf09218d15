// Package kube talks to the API server: consistent reads, informers that keep
// summaries, and guarded writes to objects that belong to others.
//
// Unlike a client with a RESTMapper, it copes with a CRD that comes, goes or
// changes its versions at any time, and it tells "confirmed absent", which means
// no objects, from "could not be read", which means nothing is known.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/internal/kinds"
)

var (
	errAbsent         = errors.New("the CRD is not installed")
	errUnknownVersion = errors.New("the CRD serves no version that poolwarden knows")
)

// IsLasting tells a failure to read that will stay until someone mends it from one of the connection or the server.
func IsLasting(err error) bool {
	return apierrors.IsForbidden(err) || errors.Is(err, errUnknownVersion)
}

// Server is a connection to the API server. Its gets and lists are consistent:
// they show every write that was acknowledged before they were sent.
type Server struct {
	// TrustNotFound is for people, who often may not read CRDs: a kind then
	// counts as absent if every version that poolwarden knows answers 404.
	TrustNotFound bool

	config      *rest.Config
	httpClient  *http.Client
	definitions apiextensionsclient.CustomResourceDefinitionInterface

	mu      sync.Mutex
	clients map[*kinds.Kind]*kindClient
}

// Connect prepares the clients. It makes no request.
func Connect(config *rest.Config) (*Server, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	extensions, err := apiextensionsclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Server{config: config, httpClient: httpClient, definitions: extensions.CustomResourceDefinitions(), clients: map[*kinds.Kind]*kindClient{}}, nil
}

// Get returns an object's summary, or nil if it does not exist.
func (s *Server) Get(ctx context.Context, ref kinds.Ref) (kinds.Node, error) {
	if ref.Name == "" || len(rest.IsValidPathSegmentName(ref.Name)) > 0 {
		return nil, nil // A reference can hold any text, and no object has such a name.
	}
	c, object := s.client(ref.Kind), ref.Kind.New()
	if err := c.request(c.served.Load(), ref.Namespace, false).Name(ref.Name).Do(ctx).Into(object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return ref.Kind.Summarize(object), nil
}

// List returns the objects of a kind in a namespace, or in all. A kind whose CRD is confirmed absent has none.
func List[O kinds.APIObject](ctx context.Context, s *Server, kind *kinds.Kind, namespace string) ([]O, error) {
	return listUpTo[O](ctx, s, kind, namespace, 0)
}

// First returns any one object of a kind in a namespace, or in all. It is nil if there is none.
func First[O kinds.APIObject](ctx context.Context, s *Server, kind *kinds.Kind, namespace string) (first O, err error) {
	objects, err := listUpTo[O](ctx, s, kind, namespace, 1)
	if len(objects) > 0 {
		first = objects[0]
	}
	return first, err
}

// listUpTo takes a limit of 0 for none.
func listUpTo[O kinds.APIObject](ctx context.Context, s *Server, kind *kinds.Kind, namespace string, limit int64) ([]O, error) {
	list, err := s.client(kind).list(ctx, namespace, metav1.ListOptions{Limit: limit})
	if errors.Is(err, errAbsent) {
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

// servedVersion returns the index of the first of a kind's versions that its CRD serves.
func (s *Server) servedVersion(ctx context.Context, kind *kinds.Kind) (int64, error) {
	crd, err := s.definitions.Get(ctx, kind.CRD().Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return 0, errAbsent
	case err != nil:
		return 0, err
	case !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established):
		return 0, errAbsent // Nothing can have been created yet.
	}
	for i, version := range kind.Versions {
		if apihelpers.HasServedCRDVersion(crd, version) {
			return int64(i), nil
		}
	}
	return 0, fmt.Errorf("%w %v", errUnknownVersion, kind.Versions)
}
