package operator

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/poolwarden/poolwarden/internal/certs"
	"github.com/poolwarden/poolwarden/webhooks"
)

func addWebhookServer(mgr manager.Manager, uncached client.Client, handlers *webhooks.Handlers, o *Options) error {
	host, port, err := splitAddress(o.webhookAddress)
	if err != nil {
		return err
	}
	options := webhook.Options{Host: host, Port: port, CertDir: o.certDir}
	hasCertificate := healthz.Ping
	if o.certDir == "" {
		issuer := certs.NewIssuer(uncached, o.namespace, o.certValidity)
		options.TLSOpts = append(options.TLSOpts, func(config *tls.Config) { config.GetCertificate = issuer.GetCertificate })
		hasCertificate = issuer.Ready
		if err := issuer.AddTo(mgr); err != nil {
			return err
		}
	} else if _, err := tls.LoadX509KeyPair(filepath.Join(o.certDir, corev1.TLSCertKey), filepath.Join(o.certDir, corev1.TLSPrivateKeyKey)); err != nil {
		return fmt.Errorf("--webhook-cert-dir: %w", err)
	}
	server := &drainingServer{Server: webhook.NewServer(options)}
	handlers.Register(server)
	listening := server.StartedChecker()
	return errors.Join(mgr.Add(server), mgr.AddReadyzCheck("webhooks", func(r *http.Request) error {
		// In this order, because the second check dials the server, which logs a handshake that fails.
		if err := hasCertificate(r); err != nil {
			return err
		}
		return listening(r)
	}))
}
