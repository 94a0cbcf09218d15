package controlplane

import (
	"context"
	"errors"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/fixture"
)

// Install applies the CRD and the RBAC that ship in config.
func (c *Cluster) Install(ctx context.Context) error {
	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names.DefaultNamespace}}); err != nil {
		return err
	}
	for _, dir := range []string{"crd", "rbac"} {
		if _, err := c.Kubectl(ctx, "apply", "-k", Path("config", dir)); err != nil {
			return err
		}
	}
	if err := c.WaitForCRD(ctx, "poolusages.poolwarden.dev"); err != nil {
		return err
	}
	return c.RestartControllerManager(ctx)
}

// InstallCustom installs the CRDs of other projects' kinds.
func (c *Cluster) InstallCustom(ctx context.Context, kinds ...fixture.Custom) error {
	for _, kind := range kinds {
		if err := c.Client.Create(ctx, kind.CRD()); err != nil {
			return err
		}
		if err := c.WaitForCRD(ctx, kind.CRD().Name); err != nil {
			return err
		}
	}
	return nil
}

// AllowReading adds a configured referrer to the operator's role.
func (c *Cluster) AllowReading(ctx context.Context, group, plural string) error {
	rule := fmt.Sprintf(`[{"op":"add","path":"/rules/-","value":{"apiGroups":[%q],"resources":[%q],"verbs":["get","list","watch"]}}]`, group, plural)
	return c.Client.Patch(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "poolwarden"}}, client.RawPatch(types.JSONPatchType, []byte(rule)))
}

// WaitForCRD waits until a CRD is established and, a moment later, in discovery.
// kubectl wait fails on one that has no conditions yet.
func (c *Cluster) WaitForCRD(ctx context.Context, name string) error {
	var last error
	if err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		var crd apiextensionsv1.CustomResourceDefinition
		last = c.Client.Get(ctx, client.ObjectKey{Name: name}, &crd)
		if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
			return false, nil
		}
		version, err := apihelpers.GetCRDStorageVersion(&crd)
		if err != nil {
			return false, err
		}
		_, last = c.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, version)
		return last == nil, nil
	}); err != nil {
		return fmt.Errorf("the CRD %s is not served: %w", name, errors.Join(err, last))
	}
	return nil
}

// InstallWebhooks applies the webhook configurations that ship in config, and
// sends their calls to a loopback port.
func (c *Cluster) InstallWebhooks(ctx context.Context, port int) error {
	if _, err := c.Kubectl(ctx, "apply", "-k", Path("config", "webhook")); err != nil {
		return err
	}
	return c.RouteWebhooks(ctx, names.DefaultNamespace, port)
}

// RouteWebhooks stands in for kube-proxy. It turns the webhook Service into an
// alias of 127.0.0.1 and changes nothing in the configurations but the port, so
// the API server still checks the certificate against the Service's name.
func (c *Cluster) RouteWebhooks(ctx context.Context, namespace string, port int) error {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names.WebhookService}}
	alias := `{"spec":{"type":"ExternalName","externalName":"127.0.0.1"}}`
	if err := c.Client.Patch(ctx, service, client.RawPatch(client.Merge.Type(), []byte(alias))); err != nil {
		return err
	}
	key, number := client.ObjectKey{Name: names.WebhookConfiguration}, int32(port) //nolint:gosec // a port fits
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var validating admissionv1.ValidatingWebhookConfiguration
		if err := c.Client.Get(ctx, key, &validating); err != nil {
			return err
		}
		for _, webhook := range validating.Webhooks {
			webhook.ClientConfig.Service.Port = &number
		}
		if err := c.Client.Update(ctx, &validating); err != nil {
			return err
		}
		var mutating admissionv1.MutatingWebhookConfiguration
		if err := c.Client.Get(ctx, key, &mutating); err != nil {
			return err
		}
		for _, webhook := range mutating.Webhooks {
			webhook.ClientConfig.Service.Port = &number
		}
		return c.Client.Update(ctx, &mutating)
	})
}

// RemoveWebhooks deletes the webhook configurations, if they are there.
func (c *Cluster) RemoveWebhooks(ctx context.Context) error {
	const kinds = "validatingwebhookconfiguration,mutatingwebhookconfiguration"
	_, err := c.Kubectl(ctx, "delete", "--ignore-not-found", kinds, names.WebhookConfiguration, names.PathWebhookConfiguration)
	return err
}

// ServiceAccount returns a configuration that holds a token of an existing ServiceAccount.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	const month = 30 * 24 * 60 * 60
	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(month))}}
	if err := c.Client.SubResource("token").Create(ctx, account, token); err != nil {
		return nil, fmt.Errorf("requesting a token for %s/%s: %w", namespace, name, err)
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token.Status.Token
	return config, nil
}

// StartOperatorWithWebhooks starts the operator, installs the webhooks, and
// waits until the API server calls them.
func (c *Cluster) StartOperatorWithWebhooks(ctx context.Context, options OperatorOptions) (*Operator, error) {
	operator, err := c.StartOperator(ctx, options)
	if err != nil {
		return nil, err
	}
	if err = c.InstallWebhooks(ctx, operator.WebhookPort); err == nil {
		err = c.WaitForWebhooks(ctx)
	}
	if err != nil {
		operator.Kill()
		return nil, fmt.Errorf("%w\n%s", err, operator.logTail())
	}
	return operator, nil
}

// WaitForWebhooks waits until a dry run of a pool with no picker Service draws an answer from the operator.
func (c *Cluster) WaitForWebhooks(ctx context.Context) error {
	var warnings Warnings
	probe, err := client.New(warnings.Collect(c.Config), client.Options{Scheme: c.Client.Scheme(), Mapper: c.Client.RESTMapper()})
	if err != nil {
		return err
	}
	var last error
	if err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		last = probe.Create(ctx, fixture.Pool(metav1.NamespaceDefault, "webhook-probe", "webhook-probe"), client.DryRunAll)
		return len(warnings.Take()) > 0 || apierrors.IsForbidden(last), nil
	}); err != nil {
		return fmt.Errorf("the API server does not reach the webhooks: %w", errors.Join(err, last))
	}
	return nil
}
