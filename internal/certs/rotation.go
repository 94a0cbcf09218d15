// Package certs issues the webhook servers' certificate, and renews it and its
// CA without a restart or a failed call.
//
// The certificates are made by cert-controller. Its own controller is not used,
// because it replaces the CA and the certificate in one step, and admission then
// fails until every replica and the API server have caught up. Here a new CA is
// first trusted beside the old one, and signs only after that has settled.
package certs

import (
	"bytes"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
)

// material is the content of the Secret, in PEM.
type material struct {
	// bundle is the current CA, and then the one before it.
	bundle, caKey []byte
	cert, key     []byte
}

// schedule says how long things last.
type schedule struct {
	dnsName string
	// validity is the life of a serving certificate. A CA lasts three times as long.
	validity time.Duration
}

// settle is how long the API servers get to pick up a new bundle.
func (s schedule) settle() time.Duration { return min(s.validity/10, time.Minute) }

// next returns what the Secret should hold. trustedFor is how long the webhook
// configurations have been seen to carry have.bundle.
func (s schedule) next(have material, now time.Time, trustedFor time.Duration) (material, error) {
	issuer := &rotator.CertRotator{
		CAName: "poolwarden-ca", CAOrganization: "poolwarden", DNSName: s.dnsName,
		ExtKeyUsages: &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	begin := now.Add(-time.Hour) // clocks differ
	validAt := func(ca []byte, at time.Time) bool {
		valid, _ := rotator.ValidCert(ca, have.cert, have.key, s.dnsName, issuer.ExtKeyUsages, at)
		return valid
	}

	ca := currentCA(have)
	if ca == nil || ca.Cert.NotAfter.Before(now.Add(s.validity)) {
		previous := firstCertificate(have.bundle)
		var err error
		if ca, err = issuer.CreateCACert(begin, now.Add(3*s.validity)); err != nil {
			return have, err
		}
		have.bundle, have.caKey, trustedFor = slices.Concat(ca.CertPEM, previous), ca.KeyPEM, 0
	}

	fresh := validAt(ca.CertPEM, now.Add(s.validity/3))
	previousCA := bytes.TrimPrefix(have.bundle, ca.CertPEM)
	// Waiting for a new CA to settle helps only if the old certificate lasts that long.
	if unsettled := s.settle() - trustedFor; fresh || (unsettled > 0 && validAt(previousCA, now.Add(unsettled))) {
		return have, nil
	}
	var err error
	have.cert, have.key, err = issuer.CreateCertPEM(ca, begin, now.Add(s.validity))
	return have, err
}

// currentCA returns nil if the material has no usable CA.
func currentCA(m material) *rotator.KeyPairArtifacts {
	certPEM := firstCertificate(m.bundle)
	pair, err := tls.X509KeyPair(certPEM, m.caKey)
	if err != nil {
		return nil
	}
	key, isRSA := pair.PrivateKey.(*rsa.PrivateKey)
	if !isRSA {
		return nil
	}
	return &rotator.KeyPairArtifacts{Cert: pair.Leaf, Key: key, CertPEM: certPEM, KeyPEM: m.caKey}
}

func firstCertificate(bundle []byte) []byte {
	block, _ := pem.Decode(bundle)
	if block == nil {
		return nil
	}
	return pem.EncodeToMemory(block)
}
