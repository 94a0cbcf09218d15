package certs

import (
	"bytes"
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/names"
)

// configurations returns those of our two webhook configurations that exist.
func (i *Issuer) configurations(ctx context.Context) ([]client.Object, error) {
	var found []client.Object
	for _, object := range []client.Object{&admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{}} {
		if err := i.client.Get(ctx, client.ObjectKey{Name: names.WebhookConfiguration}, object); err == nil {
			found = append(found, object)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return found, nil
}

// inject makes every webhook of a configuration trust the bundle.
func (i *Issuer) inject(ctx context.Context, configuration client.Object, bundle []byte) error {
	before, changed := configuration.DeepCopyObject().(client.Object), false
	trust := func(config *admissionv1.WebhookClientConfig) {
		changed = changed || !bytes.Equal(config.CABundle, bundle)
		config.CABundle = bundle
	}
	switch configuration := configuration.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		for n := range configuration.Webhooks {
			trust(&configuration.Webhooks[n].ClientConfig)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for n := range configuration.Webhooks {
			trust(&configuration.Webhooks[n].ClientConfig)
		}
	}
	if !changed {
		return nil
	}
	i.trusted = nil
	return i.client.Patch(ctx, configuration, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}))
}
