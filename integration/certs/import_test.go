package certs

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"flag"
	"math/big"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

var (
	imported = flag.Int("imported", 10_000, "how many revocations the test of a large CRL imports")
	singles  = flag.Int("singles", 64, "how many more it signs and revokes one by one")
)

// heldCA gives a site a CA whose key the test holds, and returns that key and the bundle for config/ca.
func heldCA(t *testing.T, s *stack.Site) (*ecdsa.PrivateKey, string) {
	t.Helper()
	key, csr := newKey(t)
	var err error
	s.CA, err = siteca.New(stack.Domain)
	require.NoError(t, err)
	s.Issuer, err = s.CA.Sign(csr, func(cert *x509.Certificate) { cert.Subject, cert.RawSubject = pkix.Name{CommonName: "Held CA"}, nil })
	require.NoError(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	bundle := encode("PRIVATE KEY", der) + siteca.PEM(s.Issuer, s.CA.Site, s.CA.Root)
	write(t, s.Operator, "config/ca", fields{"pem_bundle": bundle})
	return key, bundle
}

func TestAfterARebuildTheOperatorRevokesByCertificateAndTheKeyIsBarred(t *testing.T) {
	t.Parallel()
	lost, rebuilt := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	_, bundle := heldCA(t, lost)
	_, csr := newKey(t)
	leaf := sign(t, stacktest.Onboard(t, lost, "tdemo", nil).Login, fields{"labels": "api", "csr": csr})

	rebuilt.CA = lost.CA
	write(t, rebuilt.Operator, "config/ca", fields{"pem_bundle": bundle})
	order := fields{"certificate": leaf.PEM, "reason": "key_compromise"}
	require.Contains(t, write(t, rebuilt.Operator, "revoke", order).Warnings[0], "not barred")
	require.Contains(t, verify(t, rebuilt, leaf), opensslRevoked)

	tenant := stacktest.Onboard(t, rebuilt, "tdemo", nil)
	require.Empty(t, write(t, rebuilt.Operator, "revoke", order).Warnings)
	_, err := tenant.Write(t.Context(), "sign", fields{"labels": "api", "csr": csr})
	require.ErrorContains(t, err, "reported as compromised")
}

// Most of the entries come from imported CRLs, which is far cheaper than signing a certificate for each. With -v the test
// prints its timings.
func TestALargeCRLWorksOnRaftAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.OwnHost(t))
	key, bundle := heldCA(t, s)
	tenant := stacktest.Onboard(t, s, "tdemo", fields{"max_certs": 0})
	_, csr := newKey(t)
	request := fields{"labels": "api", "csr": csr, "force": true}
	timeRevocations := func(when string) (leaf cert) {
		var times []time.Duration
		for range 11 {
			leaf = sign(t, tenant.Login, request)
			start := time.Now()
			write(t, tenant.Login, "self/revoke", fields{"serial_number": leaf.Serial})
			times = append(times, time.Since(start))
		}
		slices.Sort(times)
		t.Logf("a revocation %s: median %v", when, times[len(times)/2])
		return leaf
	}
	timeRevocations("at first")

	entries := make([]x509.RevocationListEntry, *imported)
	for i := range entries {
		serial := new(big.Int).Lsh(big.NewInt(1), 158)
		entries[i] = x509.RevocationListEntry{
			SerialNumber: serial.Add(serial, big.NewInt(int64(i))), RevocationTime: time.Now(), ReasonCode: 4,
		}
	}
	for part := range slices.Chunk(entries, 10_000) { // A host may limit a request's fields to 1 MiB.
		der, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
			Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour), RevokedCertificateEntries: part,
		}, s.Issuer, key)
		require.NoError(t, err)
		write(t, s.Operator, "config/ca", fields{"pem_bundle": bundle, "crl": encode("X509 CRL", der)})
	}
	const workers = 32
	var together sync.WaitGroup
	for worker := range workers {
		together.Go(func() {
			for i := worker; i < *singles; i += workers {
				signed, err := tenant.Write(t.Context(), "sign", request)
				if err == nil {
					_, err = tenant.Write(t.Context(), "self/revoke", fields{"serial_number": signed.Text("serial_number")})
				}
				if !assert.NoError(t, err) {
					return
				}
			}
		})
	}
	together.Wait()
	last := timeRevocations("at last")

	timeCRL := func(what string) *x509.RevocationList {
		start := time.Now()
		der := fetch(t, s, "crl")
		t.Logf("the CRL %s: %d bytes in %v", what, len(der), time.Since(start))
		crl, err := x509.ParseRevocationList(der)
		require.NoError(t, err)
		require.Equal(t, *imported+*singles+22, len(crl.RevokedCertificateEntries))
		return crl
	}
	before := timeCRL("when built")
	require.Equal(t, before.Number, timeCRL("when cached").Number)
	require.NoError(t, s.Host.Restart(t.Context()))
	require.Positive(t, timeCRL("after a restart").Number.Cmp(before.Number))
	require.Contains(t, verify(t, s, last), opensslRevoked)
	require.Contains(t, verify(t, s, sign(t, tenant.Login, request)), opensslAccepts)
}
