package ca

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	mathrand "math/rand/v2"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
)

func keysOfEachKind(t *testing.T) []crypto.Signer {
	t.Helper()
	var keys []crypto.Signer
	for _, spec := range []KeySpec{{"ec", 256}, {"ec", 384}, {"rsa", 2048}} {
		key, err := spec.Generate()
		require.NoError(t, err)
		keys = append(keys, key)
	}
	return keys
}

func selfSigned(t *testing.T, key crypto.Signer) *x509.Certificate {
	t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "Issuer"}, BasicConstraintsValid: true, IsCA: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return cert
}

func oneOf[T any](random *mathrand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomLeaf(t *testing.T, random *mathrand.Rand, key crypto.PublicKey) Leaf {
	t.Helper()
	keyID, err := KeyID(key)
	require.NoError(t, err)
	// The form of a time changes when 2050 starts in UTC.
	start := time.Date(oneOf(random, 2026, 2050), 1, 1, 0, 30, 0, 999, oneOf(random, time.UTC, time.FixedZone("east", 3600)))
	leaf := Leaf{
		Serial:    new(big.Int).Lsh(big.NewInt(1), random.UintN(159)),
		Subject:   LeafSubject(oneOf(random, "Example", "Müller & Co"), "Mobile", oneOf(random, "", "a.example.net", "*.example.net")),
		NotBefore: start, NotAfter: start.AddDate(oneOf(random, 0, 1, 30), 0, 1),
		Key: key, KeyID: keyID,
		URI:       oneOf(random, "", "spiffe://example.net/tdemo/worker"),
		CRLURL:    oneOf(random, "", "https://example.net/"+strings.Repeat("c", random.IntN(300))),
		IssuerURL: oneOf(random, "", "https://example.net/"+strings.Repeat("i", random.IntN(300))),
	}
	for range random.IntN(3) {
		leaf.Addresses = append(leaf.Addresses, netip.MustParseAddr(oneOf(random, "10.0.1.1", "2001:db8::1", "::ffff:10.0.1.2")))
	}
	for i := range oneOf(random, 0, 1, 100) {
		leaf.DNSNames = append(leaf.DNSNames, fmt.Sprintf("%s%d.example.net", strings.Repeat("a", random.IntN(60)), i))
	}
	if len(leaf.DNSNames)+len(leaf.Addresses) == 0 {
		leaf.URI = "spiffe://example.net/tdemo/worker"
	}
	return leaf
}

// templateOf is a leaf as the standard library takes it.
func templateOf(t *testing.T, leaf Leaf, issuer *Issuer) *x509.Certificate {
	t.Helper()
	template := &x509.Certificate{
		SerialNumber: leaf.Serial, Subject: leaf.Subject, NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter,
		SubjectKeyId: leaf.KeyID, AuthorityKeyId: issuer.keyID, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{ExtKeyUsage(issuer.Usage)},
		DNSNames: leaf.DNSNames, CRLDistributionPoints: strings.Fields(leaf.CRLURL), IssuingCertificateURL: strings.Fields(leaf.IssuerURL),
	}
	if _, isRSA := leaf.Key.(*rsa.PublicKey); isRSA && issuer.Usage == api.UsageServer {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	for _, addr := range leaf.Addresses {
		template.IPAddresses = append(template.IPAddresses, addr.AsSlice())
	}
	if leaf.URI != "" {
		uri, err := url.Parse(leaf.URI)
		require.NoError(t, err)
		template.URIs = []*url.URL{uri}
	}
	return template
}

func TestALeafHasTheBytesThatTheStandardLibraryWritesAndVerifies(t *testing.T) {
	random, keys := mathrand.New(mathrand.NewPCG(1, 2)), keysOfEachKind(t)
	for _, key := range keys {
		own := selfSigned(t, key)
		for range 60 {
			own.SubjectKeyId = oneOf(random, nil, []byte("the CA's own"))
			issuer, err := NewIssuer(key, []*x509.Certificate{own}, oneOf(random, api.UsageServer, api.UsageClient))
			require.NoError(t, err)
			leaf := randomLeaf(t, random, oneOf(random, keys...).Public())

			der, err := issuer.Sign(leaf)
			require.NoError(t, err)
			got, err := x509.ParseCertificate(der)
			require.NoError(t, err)
			require.NoError(t, got.CheckSignatureFrom(own))

			der, err = x509.CreateCertificate(rand.Reader, templateOf(t, leaf, issuer), own, leaf.Key, key)
			require.NoError(t, err)
			want, err := x509.ParseCertificate(der)
			require.NoError(t, err)
			require.Equal(t, want.RawTBSCertificate, got.RawTBSCertificate)
		}
	}
}

func TestAnIssuerWhoseCertificateIsForAnotherKeySignsNothing(t *testing.T) {
	keys := keysOfEachKind(t)
	issuer, err := NewIssuer(keys[0], []*x509.Certificate{selfSigned(t, keys[1])}, api.UsageServer)
	require.NoError(t, err)
	_, err = issuer.Sign(randomLeaf(t, mathrand.New(mathrand.NewPCG(1, 2)), keys[2].Public()))
	require.ErrorContains(t, err, "is for another key")
}
