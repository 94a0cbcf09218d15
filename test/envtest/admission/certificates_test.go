package admission

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolwarden/poolwarden/internal/names"
	"github.com/poolwarden/poolwarden/test/controlplane"
)

const serverName = names.WebhookService + "." + names.DefaultNamespace + ".svc"

var authority = &rotator.CertRotator{CAName: "test-ca", DNSName: serverName, ExtKeyUsages: &[]x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}

func (s *story) newCA(lasts time.Duration) *rotator.KeyPairArtifacts {
	s.T.Helper()
	ca, err := authority.CreateCACert(time.Now().Add(-time.Hour), time.Now().Add(lasts))
	s.Expect(err).NotTo(HaveOccurred())
	return ca
}

func (s *story) issue(ca *rotator.KeyPairArtifacts, lasts time.Duration) map[string][]byte {
	s.T.Helper()
	cert, key, err := authority.CreateCertPEM(ca, time.Now().Add(-time.Hour), time.Now().Add(lasts))
	s.Expect(err).NotTo(HaveOccurred())
	return map[string][]byte{corev1.TLSCertKey: cert, corev1.TLSPrivateKeyKey: key}
}

func secret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: names.DefaultNamespace, Name: names.WebhookSecret}}
}

// handshake connects as an API server with this bundle would, and returns the chain that it verified.
func handshake(ctx context.Context, port int, bundle []byte) ([]*x509.Certificate, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: serverName}}
	conn, err := dialer.DialContext(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().VerifiedChains[0], nil
}

// connect is handshake with the bundle that the cluster has now.
func connect(ctx context.Context, port int) ([]*x509.Certificate, error) {
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := cluster.Client.Get(ctx, client.ObjectKey{Name: names.WebhookConfiguration}, &configuration); err != nil {
		return nil, err
	}
	return handshake(ctx, port, configuration.Webhooks[0].ClientConfig.CABundle)
}

func TestCertificatesNeedNoSetUp(t *testing.T) {
	s := alone(t)
	s.Delete(secret())
	// The API server does not call this port, just as it calls no Pod that is not yet ready.
	operator := s.start(controlplane.OperatorOptions{})
	s.Expect(connect(t.Context(), operator.WebhookPort)).NotTo(BeEmpty())
	s.Expect(operator.Log()).NotTo(ContainSubstring("handshake error"))

	t.Log("a configuration that lost its bundle gets it back")
	s.Kubectl("patch", "validatingwebhookconfiguration", names.WebhookConfiguration, "--type=json", "-p", `[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]`)
	s.Eventually(connect).WithContext(t.Context()).WithArguments(operator.WebhookPort).ShouldNot(BeEmpty())
}

func TestTheCertificateAndItsCARotateUnderLoad(t *testing.T) {
	s := alone(t)
	// Begin late in a CA's life: it is due once it has less than one validity left.
	const validity = 20 * time.Second
	old, stored := s.newCA(validity+10*time.Second), secret()
	s.Update(stored, func() {
		stored.Data = s.issue(old, validity)
		stored.Data["ca.crt"], stored.Data["ca.key"] = old.CertPEM, old.KeyPEM
	})
	t.Cleanup(func() {
		s.Expect(cluster.Client.Patch(context.WithoutCancel(t.Context()), stored, mergePatch(`{"data":null}`))).To(Succeed())
	})
	options := controlplane.OperatorOptions{Args: []string{"--webhook-cert-validity=" + validity.String()}}
	first, second := s.serve(options), s.start(options)
	m, bob := s.deploy(s.newModel()), s.as("bob")

	finish := s.repeat(
		func(context.Context) error {
			if a := s.alice.delete(m.pool, client.DryRunAll); !apierrors.IsForbidden(a.err) {
				return fmt.Errorf("the delete was not refused: %w", a.err)
			}
			return nil
		},
		func(context.Context) error { // this webhook fails open, so silence is its failure
			if a := bob.patch(m.service, dropFinalizers, client.DryRunAll); len(a.warnings) == 0 {
				return fmt.Errorf("the finalizer was not put back: %w", a.err)
			}
			return nil
		},
		func(ctx context.Context) error { // the API server keeps its connections, which would hide a bad certificate
			_, firstErr := connect(ctx, first.WebhookPort)
			_, secondErr := connect(ctx, second.WebhookPort)
			return errors.Join(firstErr, secondErr)
		},
	)
	// await waits until both replicas serve a chain that passes check.
	await := func(check func(leaf, ca *x509.Certificate) bool) (leaf *x509.Certificate) {
		for _, replica := range []*controlplane.Operator{first, second} {
			s.Eventually(func() bool {
				chain, err := connect(t.Context(), replica.WebhookPort)
				if err != nil {
					return false
				}
				leaf = chain[0]
				return check(leaf, chain[1])
			}).Should(BeTrue())
		}
		return leaf
	}
	resigned := await(func(_, ca *x509.Certificate) bool { return !ca.Equal(old.Cert) })
	await(func(leaf, _ *x509.Certificate) bool { return leaf.NotAfter.After(resigned.NotAfter) })
	s.Expect(finish(10)).To(Succeed())
}

func TestASuppliedCertificateIsRenewedInPlace(t *testing.T) {
	s := alone(t)
	ca, dir := s.newCA(24*time.Hour), t.TempDir()
	write := func(lasts time.Duration) {
		for name, content := range s.issue(ca, lasts) {
			s.Expect(os.WriteFile(filepath.Join(dir, name), content, 0o600)).To(Succeed())
		}
	}
	options := controlplane.OperatorOptions{Args: []string{"--webhook-cert-dir=" + dir}}
	_, err := cluster.StartOperator(t.Context(), options)
	s.Expect(err).To(MatchError(ContainSubstring("--webhook-cert-dir: open " + dir)))

	// What cert-manager's injector does.
	write(time.Hour)
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: names.WebhookConfiguration}}
	s.Update(validating, func() {
		for i := range validating.Webhooks {
			validating.Webhooks[i].ClientConfig.CABundle = ca.CertPEM
		}
	})
	s.serve(options)
	m := s.deploy(s.newModel())
	s.refused(s.alice.delete(m.pool))

	write(10 * time.Hour)
	s.Eventually(connect).WithContext(t.Context()).WithArguments(webhookPort).Should(
		HaveExactElements(HaveField("NotAfter", BeTemporally(">", time.Now().Add(9*time.Hour))), Satisfy(ca.Cert.Equal)))
	s.refused(s.alice.delete(m.pool))
}
