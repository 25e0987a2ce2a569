// Package catest makes the keys, requests and CAs that tests of signing need.
package catest

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

// Now is a time at which the CAs are valid, for five more years.
var Now = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// Site returns settings for example.net, and its tenant tdemo.
func Site(t testing.TB) (site.Config, site.Tenant) {
	t.Helper()
	config := site.DefaultConfig()
	config.Domain, config.Organization, config.Site = hostname.Must("example.net"), "Example", "Mobile"
	tenant := site.NewTenant("tdemo")
	require.NoError(t, tenant.Resolve(config))
	return config, tenant
}

// Key returns a new P-256 key.
func Key(t testing.TB) crypto.Signer {
	t.Helper()
	key, err := ca.KeySpec{Type: "ec"}.Generate()
	require.NoError(t, err)
	return key
}

// CSR returns a request for a new key, in PEM.
func CSR(t testing.TB) string {
	t.Helper()
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, Key(t))
	require.NoError(t, err)
	return pemfile.EncodeRequest(der)
}

// Certify returns a CA certificate for a key, from a root that is thrown away. It excludes admin.tdemo.example.net.
func Certify(t testing.TB, key crypto.PublicKey) []*x509.Certificate {
	t.Helper()
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Issuer"}, NotBefore: Now.Add(-time.Hour), NotAfter: Now.AddDate(5, 0, 0),
		BasicConstraintsValid: true, IsCA: true, ExcludedDNSDomains: []string{"admin.tdemo.example.net"},
	}, &x509.Certificate{Subject: pkix.Name{CommonName: "Root"}}, key, Key(t))
	require.NoError(t, err)
	chain, err := x509.ParseCertificates(der)
	require.NoError(t, err)
	return chain
}

// Issuer returns a new issuer.
func Issuer(t testing.TB) *ca.Issuer {
	t.Helper()
	key := Key(t)
	issuer, err := ca.NewIssuer(key, Certify(t, key.Public()), api.UsageServer)
	require.NoError(t, err)
	return issuer
}
