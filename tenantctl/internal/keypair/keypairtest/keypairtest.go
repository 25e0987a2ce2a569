// Package keypairtest makes pairs for tests.
package keypairtest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// New returns a pair with a new key, from a new CA.
func New(t testing.TB, names ...string) *keypair.Pair {
	t.Helper()
	key, err := keypair.Generate(keypair.EC)
	require.NoError(t, err)
	return Certify(t, key, names...)
}

// Certify returns a pair with the given key, from a new CA.
func Certify(t testing.TB, key *keypair.Key, names ...string) *keypair.Pair {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)

	ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	leaf := &x509.Certificate{DNSNames: names, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	ca.Raw, err = x509.CreateCertificate(rand.Reader, ca, ca, public, private)
	require.NoError(t, err)
	leaf.Raw, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Signer().Public(), private)
	require.NoError(t, err)
	pair, err := keypair.Match(key, keypair.Encode(leaf, ca))
	require.NoError(t, err)
	return pair
}
