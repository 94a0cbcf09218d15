package health

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/poolwarden/poolwarden/api/v1alpha1"
	"github.com/poolwarden/poolwarden/internal/kinds"
	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/internal/policy"
)

// ProbeAnswer is the warning by which the operator shows that a probe has reached it.
const ProbeAnswer = "poolwarden answers"

// ErrNoProbe means that the webhooks are installed from the manifests of an earlier release, as after an upgrade of the image alone.
var ErrNoProbe = errors.New("the configuration has no webhook " + names.ProbeWebhook + ": apply this release's manifests")

// Probe finds out whether the API server asks the operator about deletes. An error other than ErrNoProbe may pass.
//
// Only the API server can tell whether it reaches a webhook. So Probe has it call one that
// exists for this purpose, with the dry run of a PoolUsage in the operator's namespace. Nothing is stored.
func Probe(ctx context.Context, clientset kubernetes.Interface, namespace string) (policy.Finding, error) {
	configuration, err := clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, names.WebhookConfiguration, metav1.GetOptions{})
	has := func(name string) bool {
		return slices.ContainsFunc(configuration.Webhooks, func(w registrationv1.ValidatingWebhook) bool { return w.Name == name })
	}
	switch {
	case apierrors.IsNotFound(err):
		return policy.WebhooksMissing(err), nil
	case err != nil:
		return policy.Finding{}, err
	case !has(names.DeleteWebhook):
		return policy.WebhooksMissing(fmt.Errorf("the configuration %q has no webhook %s", configuration.Name, names.DeleteWebhook)), nil
	case !has(names.ProbeWebhook):
		return policy.Finding{}, ErrNoProbe
	}

	warnings, err := dryRun(ctx, clientset, namespace)
	switch {
	case slices.ContainsFunc(warnings, func(w utilnet.WarningHeader) bool { return w.Text == ProbeAnswer }):
		return policy.Finding{Checked: true}, nil // It does not matter if another webhook then rejected the object.
	case failedToCall(err, names.ProbeWebhook):
		return policy.WebhooksUnreachable(err), nil
	case err == nil:
		return policy.WebhooksUnknown(errors.New("the API server did not call " + names.ProbeWebhook)), nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsNotFound(err):
		return policy.WebhooksUnknown(err), nil
	default:
		return policy.Finding{}, err
	}
}

func dryRun(ctx context.Context, clientset kubernetes.Interface, namespace string) ([]utilnet.WarningHeader, error) {
	kind := kinds.PoolUsageKind
	body, err := json.Marshal(v1alpha1.PoolUsage{
		TypeMeta:   metav1.TypeMeta{APIVersion: kind.APIVersion(), Kind: kind.Name},
		ObjectMeta: metav1.ObjectMeta{Name: names.ProbeObject},
	})
	if err != nil {
		return nil, err
	}
	result := clientset.Discovery().RESTClient().Post().AbsPath("/apis", kind.APIVersion()).Namespace(namespace).Resource(kind.Plural).
		Param("dryRun", metav1.DryRunAll).SetHeader("Content-Type", "application/json").Body(body).
		WarningHandlerWithContext(rest.NoWarnings{}).Do(ctx)
	return result.Warnings(), result.Error()
}

// failedToCall goes by the message, since the API server gives such a failure no reason of its own.
func failedToCall(err error, webhook string) bool {
	return apierrors.IsInternalError(err) && strings.Contains(err.Error(), fmt.Sprintf("failed calling webhook %q", webhook))
}
