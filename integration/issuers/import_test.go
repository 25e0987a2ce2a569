package issuers

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const importCA = "config/ca"

// crlBy returns a CRL that other software signed, and that is out of date.
func crlBy(t *testing.T, chain, key string, list x509.RevocationList) string {
	t.Helper()
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	require.NoError(t, err)
	list.ThisUpdate, list.NextUpdate = time.Now().Add(-time.Hour), time.Now().Add(-time.Minute)
	der, err := x509.CreateRevocationList(rand.Reader, &list, pair.Leaf, pair.PrivateKey.(crypto.Signer))
	require.NoError(t, err)
	return encodeCRL(der)
}

func TestALostMountIsRebuiltFromItsKeysAndLastCRLs(t *testing.T) {
	t.Parallel()
	s, ca, csr := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), newSiteCA(t), newCSR(t)
	write(t, s.Operator, "config", fields{"base_url": mountURL(s)})
	tenant := stacktest.Onboard(t, s, "tdemo", nil)
	type generation struct {
		bundle, id   string
		good, leaked *x509.Certificate
		last         published
	}
	var old, current generation
	for i, g := range []*generation{&old, &current} {
		key := openssl(t, makeEC, nil)
		g.bundle = key + chainFor(t, ca, key, func(c *x509.Certificate) { c.NotBefore = time.Now().AddDate(i-2, 0, 0) })
		g.id = write(t, s.Operator, importCA, fields{"pem_bundle": g.bundle}).Text("issuer_id")
		g.good, _ = sign(t, tenant, csr, "api")
		var serial string
		g.leaked, serial = sign(t, tenant, csr, "leaked")
		write(t, tenant.Login, "self/revoke", fields{"serial_number": serial})
		g.last = follow(t, s, g.good)
	}

	require.NoError(t, s.Host.Root.Delete(t.Context(), "sys/mounts/"+s.Mount))
	require.NoError(t, s.Host.Mount(t.Context(), s.Mount))
	require.NoError(t, s.Configure(t.Context()))
	write(t, s.Operator, "config", fields{"base_url": mountURL(s)})
	tenant = stacktest.Onboard(t, s, "tdemo", nil)
	for _, g := range []generation{current, old, current, old} {
		answer := write(t, s.Operator, importCA, fields{"pem_bundle": g.bundle, "crl": encodeCRL(g.last.crl.Raw)})
		require.Equal(t, g.id, answer.Text("issuer_id"))
		require.Equal(t, g.id == current.id, answer.Data["active"])
		now := follow(t, s, g.good)
		require.Positive(t, now.crl.Number.Cmp(g.last.crl.Number))
		require.Equal(t, g.last.crl.RevokedCertificateEntries, now.crl.RevokedCertificateEntries)
		require.Contains(t, verdict(t, ca, g.good, now), valid)
		require.Contains(t, verdict(t, ca, g.leaked, now), revoked)
	}
	leaf, serial := sign(t, tenant, csr, "www")
	require.NoError(t, leaf.CheckSignatureFrom(current.last.issuer))
	write(t, tenant.Login, "self/revoke", fields{"serial_number": serial})
	require.Len(t, follow(t, s, leaf).crl.RevokedCertificateEntries, 2)
	write(t, s.Operator, "revoke", fields{"certificate": siteca.PEM(current.good)})
	require.Contains(t, verdict(t, ca, current.good, follow(t, s, current.good)), revoked, "a leaf of the lost mount")

	require.Contains(t, refusal(t, s.Operator, importCA, fields{"pem_bundle": current.bundle, "active": false}), "no other would")
	write(t, s.Operator, importCA, fields{"pem_bundle": old.bundle, "active": true})
	write(t, s.Operator, importCA, fields{"pem_bundle": current.bundle, "active": false})
	require.Equal(t, map[string]bool{old.id: true, current.id: false}, issuers(t, s))
	require.Contains(t, verdict(t, ca, old.leaked, follow(t, s, old.leaked)), revoked, "an import with no CRL drops nothing")
}

func TestEachFormOfKeyImportsWithACRLFromOtherSoftware(t *testing.T) {
	t.Parallel()
	s, ca, csr := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), newSiteCA(t), newCSR(t)
	write(t, s.Operator, "config", fields{"base_url": mountURL(s)})
	tenant := stacktest.Onboard(t, s, "tdemo", nil)
	ahead := new(big.Int).Lsh(big.NewInt(1), 100) // No clock gives this.
	for _, command := range []string{makeEC, makeRSA, "ecparam -genkey -name secp384r1"} {
		key := openssl(t, command, nil)
		chain := chainFor(t, ca, key)
		crl := crlBy(t, chain, key, x509.RevocationList{Number: ahead, RevokedCertificateEntries: []x509.RevocationListEntry{
			{SerialNumber: big.NewInt(0x1001), RevocationTime: time.Now().AddDate(0, -1, 0), ReasonCode: 1},
		}})
		first := write(t, s.Operator, importCA,
			fields{"pem_bundle": key + chain, "crl": openssl(t, "crl -text -in crl", map[string]string{"crl": crl})})
		require.Empty(t, first.Warnings)
		require.Equal(t, first.Data, write(t, s.Operator, importCA,
			fields{"pem_bundle": siteca.PEM(ca.Root) + chain + key, "crl": bare(crl)}).Data)

		leaf, _ := sign(t, tenant, csr, "api")
		found := follow(t, s, leaf)
		require.Contains(t, verdict(t, ca, leaf, found), valid, command)
		require.Positive(t, found.crl.Number.Cmp(ahead))
		require.Len(t, found.crl.RevokedCertificateEntries, 1)
		require.EqualValues(t, 0x1001, found.crl.RevokedCertificateEntries[0].SerialNumber.Int64())
		require.Equal(t, 1, found.crl.RevokedCertificateEntries[0].ReasonCode)
	}
}

func TestEachBadImportIsRefusedWithItsCauseAndLeavesNoTrace(t *testing.T) {
	t.Parallel()
	s, ca := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), newSiteCA(t)
	key, other := openssl(t, makeEC, nil), openssl(t, makeEC, nil)
	chain, files := chainFor(t, ca, key), map[string]string{"key": key}
	one := x509.RevocationList{Number: big.NewInt(1)}
	delta := x509.RevocationList{
		Number:          big.NewInt(2),
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 27}, Critical: true, Value: []byte{2, 1, 1}}},
	}
	crl := crlBy(t, chain, key, one)
	whole := func(command string) string {
		key := openssl(t, command, nil)
		return key + chainFor(t, ca, key)
	}
	check := func(body fields, cause string) {
		message := refusal(t, s.Operator, importCA, body)
		require.Contains(t, message, cause)
		requireHidden(t, key, message)
	}
	for _, c := range [][2]string{
		{chain, "holds no private key"},
		{key, "holds no certificate"},
		{bare(key), "bare base64"},
		{other + chain, "no certificate in the bundle is for its key"},
		{key + other + chain, "second private key"},
		{key[:150] + chain, "no END line"},
		{key + chain + crl, "is a CRL"},
		{openssl(t, "pkey -in key -aes128 -passout pass:secret", files) + chain, "is encrypted"},
		{openssl(t, "ec -in key -aes128 -passout pass:secret", files) + chain, "is encrypted"},
		{openssl(t, "ec -in key -param_enc explicit", files) + chain, "named NIST curve"},
		{sshKey(t) + chain, "an OpenSSH key"},
		{whole(makeRSA + " 1024"), "RSA of 2048"},
		{whole("genpkey -algorithm ed25519"), "this kind of key"},
		{key + chainFor(t, ca, key, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }), "expired"},
		{key + chainFor(t, ca, key, func(c *x509.Certificate) { c.ExcludedDNSDomains = []string{stack.Domain} }), "exclude the domain"},
		{"", "is empty"},
	} {
		check(fields{"pem_bundle": c[0]}, c[1])
	}
	for _, c := range [][2]string{
		{crlBy(t, chainFor(t, ca, other), other, one), "not signed by this key"},
		{crlBy(t, chainFor(t, ca, key, func(c *x509.Certificate) { c.RawSubject = ca.Root.RawSubject }), key, one), "the CRL is from"},
		{crlBy(t, chain, key, delta), "delta CRL"},
		{crl + crl, "2 PEM blocks"},
		{siteca.PEM(ca.Site), "a certificate, not a CRL"},
		{openssl(t, "crl -in crl -outform der", map[string]string{"crl": crl}), "convert DER"},
		{key, "holds a private key"},
		{"", "is empty"},
	} {
		check(fields{"pem_bundle": key + chain, "crl": c[0]}, c[1])
	}
	ids, err := s.Operator.List(t.Context(), "issuers")
	require.NoError(t, err)
	require.Empty(t, ids)
	requireHidden(t, key, s.Host.Process.Log())
}
