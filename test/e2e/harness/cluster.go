package harness

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	inferencev1 "sigs.k8s.io/gateway-api-inference-extension/api/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

// gatewayNamespace holds the stand-in gateway's Pod.
const gatewayNamespace = "e2e-gateway"

// Cluster is the cluster of $E2E_KUBECONFIG, with the upstream CRDs and the stand-in gateway.
type Cluster struct {
	api  *controlplane.Cluster
	http *http.Client

	// operatorMu is held while the operator is being installed, changed or removed.
	operatorMu sync.Mutex
	// operatorIsCurrent is true while the working tree is installed with the usual values.
	operatorIsCurrent bool
}

// Connect prepares the cluster for tests. It keeps kubectl's cache in dir.
func Connect(ctx context.Context, dir string) (*Cluster, error) {
	log.SetLogger(logr.Discard())
	// No other variable is consulted, so that the tests never stray onto a developer's current context.
	kubeconfig := os.Getenv("E2E_KUBECONFIG")
	if kubeconfig == "" {
		return nil, errors.New("$E2E_KUBECONFIG is not set: run these tests with make e2e")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.WarningHandlerWithContext = -1, rest.NoWarnings{}

	types := runtime.NewSchemeBuilder(apiextensionsv1.AddToScheme, gatewayv1.Install, inferencev1.Install, v1alpha1.AddToScheme)
	if err := types.AddToScheme(scheme.Scheme); err != nil {
		return nil, err
	}
	c := &Cluster{api: &controlplane.Cluster{Config: config, Kubeconfig: kubeconfig, Dir: dir}}
	if c.http, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	if c.api.Client, err = client.NewWithWatch(config, client.Options{HTTPClient: c.http}); err != nil {
		return nil, err
	}
	if err := c.installCRDs(ctx); err != nil {
		return nil, fmt.Errorf("installing the CRDs: %w", err)
	}
	if err := c.installGateway(ctx); err != nil {
		return nil, fmt.Errorf("installing the gateway: %w", err)
	}
	return c, nil
}

func (c *Cluster) installCRDs(ctx context.Context) error {
	groups := map[string]string{
		"inferencepools":  inferencev1.GroupName,
		"gateways":        gatewayv1.GroupName,
		"httproutes":      gatewayv1.GroupName,
		"grpcroutes":      gatewayv1.GroupName,
		"referencegrants": gatewayv1.GroupName,
	}
	apply := []string{"apply", "--server-side"}
	for plural := range groups {
		path, err := controlplane.CRD(ctx, plural)
		if err != nil {
			return err
		}
		apply = append(apply, "--filename", path)
	}
	if _, err := c.api.Kubectl(ctx, apply...); err != nil {
		return err
	}
	for plural, group := range groups {
		if err := c.api.WaitForCRD(ctx, plural+"."+group); err != nil {
			return err
		}
	}
	return nil
}

// installGateway replaces the gateway of an earlier run, whose image may be out of date.
func (c *Cluster) installGateway(ctx context.Context) error {
	if err := c.helm(ctx, gatewayNamespace, "uninstall", "gateway", "--ignore-not-found", "--wait"); err != nil {
		return err
	}
	return c.helm(ctx, gatewayNamespace, "install", "gateway", chartPath("gateway"), "--create-namespace", "--wait")
}

func (c *Cluster) helm(ctx context.Context, namespace string, args ...string) error {
	_, err := c.api.Run(ctx, "", "helm", append(args, "--namespace", namespace)...)
	return err
}

func chartPath(name string) string { return controlplane.Path("test", "e2e", "charts", name) }
