package picker

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// transportSecurity returns the ext_proc server's credentials, and a function
// that keeps them current until its context ends.
func transportSecurity(options Options) (credentials.TransportCredentials, func(context.Context) error, error) {
	nothingToRenew := func(context.Context) error { return nil }
	if !options.SecureServing {
		return insecure.NewCredentials(), nothingToRenew, nil
	}
	if options.CertPath == "" {
		certificate, err := selfSigned()
		if err != nil {
			return nil, nil, fmt.Errorf("making a self-signed certificate: %w", err)
		}
		return credentials.NewServerTLSFromCert(&certificate), nothingToRenew, nil
	}
	watcher, err := certwatcher.New(filepath.Join(options.CertPath, corev1.TLSCertKey), filepath.Join(options.CertPath, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, nil, fmt.Errorf("--cert-path: %w", err)
	}
	return credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: watcher.GetCertificate}), watcher.Start, nil
}

func selfSigned() (tls.Certificate, error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("poolwarden-picker", nil, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}
