package resource

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

var (
	// ErrAbsent means that a kind's CRD is not installed.
	ErrAbsent = errors.New("the CRD is not installed")
	// ErrUnknownVersion means that a kind may have objects, in no version that poolwarden can read.
	ErrUnknownVersion = errors.New("the CRD serves no version that poolwarden knows")
)

// Server is a connection to the API server.
type Server struct {
	// CRDs reads the metadata of CRDs, without their large schemas.
	CRDs metadata.ResourceInterface
	// TrustNotFound is for people, who often may not read CRDs: a kind then
	// counts as absent if every version that poolwarden knows answers 404.
	TrustNotFound bool

	config      *rest.Config
	httpClient  *http.Client
	definitions apiextensionsclient.CustomResourceDefinitionInterface
}

// Connect prepares the clients. It makes no request.
func Connect(config *rest.Config) (*Server, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	extensions, err := apiextensionsclient.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Server{
		CRDs:        metadataClient.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")),
		config:      config,
		httpClient:  httpClient,
		definitions: extensions.CustomResourceDefinitions(),
	}, nil
}

// servedVersion returns the index of the first of versions that a CRD serves.
func (s *Server) servedVersion(ctx context.Context, crdName string, versions []string) (int, error) {
	crd, err := s.definitions.Get(ctx, crdName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return 0, ErrAbsent
	case err != nil:
		return 0, err
	case !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established):
		return 0, ErrAbsent // nothing can have been created yet
	}
	for i, version := range versions {
		if apihelpers.HasServedCRDVersion(crd, version) {
			return i, nil
		}
	}
	return 0, fmt.Errorf("%w %v", ErrUnknownVersion, versions)
}
