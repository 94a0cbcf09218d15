package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

const day = 24 * time.Hour

var (
	monthly = schedule{dnsName: "webhook.example.svc", validity: 30 * day}
	epoch   = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
)

func step(t *testing.T, s schedule, have material, age, trustedFor time.Duration) material {
	t.Helper()
	want, err := s.next(have, epoch.Add(age), trustedFor)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return want
}

// verify checks a replica's certificate as an API server that has this bundle would.
func verify(s schedule, served material, bundle []byte, age time.Duration) error {
	pair, err := tls.X509KeyPair(served.cert, served.key)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: s.dnsName, CurrentTime: epoch.Add(age)})
	return err
}

func TestRotationSteps(t *testing.T) {
	g := NewWithT(t)
	first := step(t, monthly, material{}, 0, 0)
	g.Expect(verify(monthly, first, first.bundle, -time.Minute)).To(Succeed(), "a clock that is behind")
	g.Expect(step(t, monthly, first, 19*day, day)).To(Equal(first))

	renewed := step(t, monthly, first, 21*day, day)
	g.Expect(renewed.bundle).To(Equal(first.bundle))
	g.Expect(verify(monthly, renewed, first.bundle, 50*day)).To(Succeed())

	late := step(t, monthly, renewed, 45*day, day)
	trusting := step(t, monthly, late, 61*day, day)
	g.Expect(trusting.caKey).NotTo(Equal(late.caKey))
	g.Expect(trusting.cert).To(Equal(late.cert), "a new CA is trusted before it signs")
	g.Expect(step(t, monthly, trusting, 61*day, monthly.settle()-time.Second)).To(Equal(trusting))

	signed := step(t, monthly, trusting, 61*day, monthly.settle())
	g.Expect(signed.bundle).To(Equal(trusting.bundle))
	g.Expect(verify(monthly, signed, firstCertificate(signed.bundle), 61*day)).To(Succeed())
}

// Either the API server or a replica may be a step behind the Secret.
func TestEveryStepWorksWithTheOneBefore(t *testing.T) {
	g := NewWithT(t)
	before, caChanges := step(t, monthly, material{}, 0, 0), 0
	for age := day; age < 130*day; age += day {
		after := step(t, monthly, before, age, day)
		g.Expect(verify(monthly, before, after.bundle, age)).To(Succeed(), "a late replica after %s", age)
		g.Expect(verify(monthly, after, before.bundle, age)).To(Succeed(), "a late API server after %s", age)
		g.Expect(bytes.Count(after.bundle, []byte("BEGIN"))).To(BeNumerically("<=", 2))
		if !bytes.Equal(before.caKey, after.caKey) {
			caChanges++
		}
		before = after
	}
	g.Expect(caChanges).To(Equal(2))
}

func TestUnusableMaterialIsReplacedAtOnce(t *testing.T) {
	good, junk := step(t, monthly, material{}, 0, 0), []byte("junk")
	for name, test := range map[string]struct {
		have material
		age  time.Duration
	}{
		"junk":                    {material{junk, junk, junk, junk}, 0},
		"no certificate":          {material{bundle: good.bundle, caKey: good.caKey}, 0},
		"the wrong key":           {material{good.bundle, good.caKey, good.cert, good.caKey}, 0},
		"another name":            {step(t, schedule{"other.example.svc", monthly.validity}, material{}, 0, 0), 0},
		"expired during a stop":   {good, 1000 * day},
		"too short-lived to wait": {step(t, schedule{monthly.dnsName, 10 * time.Second}, material{}, 0, 0), 0},
	} {
		t.Run(name, func(t *testing.T) {
			got := step(t, monthly, test.have, test.age, 0)
			NewWithT(t).Expect(verify(monthly, got, got.bundle, test.age+day)).To(Succeed())
		})
	}
}

func TestALostCAKeyCostsNoCall(t *testing.T) {
	g := NewWithT(t)
	have := step(t, monthly, material{}, 0, 0)
	have.caKey = nil
	got := step(t, monthly, have, day, day)
	g.Expect(currentCA(got)).NotTo(BeNil())
	g.Expect(verify(monthly, have, got.bundle, day)).To(Succeed())
	g.Expect(verify(monthly, got, have.bundle, day)).To(Succeed())
}
