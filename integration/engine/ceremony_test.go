package engine

import (
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const (
	generate  = "intermediate/generate/internal"
	setSigned = "intermediate/set-signed"
)

func newCA(t *testing.T, edits ...siteca.Edit) *siteca.CA {
	t.Helper()
	ca, err := siteca.New(stack.Domain, edits...)
	require.NoError(t, err)
	return ca
}

func certify(t *testing.T, ca *siteca.CA, csr string, edits ...siteca.Edit) *x509.Certificate {
	t.Helper()
	cert, err := ca.Sign(csr, edits...)
	require.NoError(t, err)
	return cert
}

// download gets a path with no token.
func download(t *testing.T, s *stack.Site, path string) (int, string) {
	t.Helper()
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(s.Host.Addr + "/v1/" + s.Mount + "/" + path)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(body)
}

func TestOnlyACSRLeavesAndAskingAgainReturnsIt(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	first := write(t, s.Operator, generate, nil)
	require.Len(t, first.Data, 1)
	csr, err := x509.ParseCertificateRequest(decode(t, first.Text("csr")))
	require.NoError(t, err)
	require.Equal(t, "CN=Example Mobile Tenant Service CA,OU=Mobile Site,O=Example", csr.Subject.String())
	require.Equal(t, 3072, csr.PublicKey.(*rsa.PublicKey).N.BitLen())

	require.Equal(t, first.Data, write(t, s.Operator, generate, nil).Data)
	refused(t, s.Operator, generate, fields{"key_type": "ec"}, "force=true")
	refused(t, s.Operator, generate, fields{"key_type": "ed25519", "force": true}, "use rsa or ec")
	refused(t, s.Operator, generate, fields{"key_bits": 1024, "force": true}, "use 2048, 3072 or 4096")
	require.Equal(t, first.Data, write(t, s.Operator, generate, nil).Data)

	require.NotEqual(t, first.Data, write(t, s.Operator, generate, fields{"key_type": "ec", "force": true}).Data)
	refused(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(certify(t, newCA(t), first.Text("csr")))}, "for another key")
}

func TestSetSignedRefusesEachBadChainWithItsOwnMessage(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	ca := newCA(t)
	refused(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(ca.Site)}, "no CSR is out")
	csr := write(t, s.Operator, generate, fields{"key_type": "ec"}).Text("csr")
	good := certify(t, ca, csr)

	own := func(edit siteca.Edit) string { return siteca.PEM(certify(t, ca, csr, edit), ca.Site, ca.Root) }
	parent := func(edit siteca.Edit) string {
		ca := newCA(t, edit)
		return siteca.PEM(certify(t, ca, csr), ca.Site, ca.Root)
	}
	expire := func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }
	key, err := x509.MarshalPKCS8PrivateKey(ca.SiteKey)
	require.NoError(t, err)

	for name, c := range map[string]struct{ chain, cause string }{
		"another key":        {siteca.PEM(certify(t, ca, newCSR(t)), ca.Site), "for another key"},
		"only the CAs above": {siteca.PEM(ca.Site, ca.Root), "for another key"},
		"no CA":              {own(func(c *x509.Certificate) { c.IsCA, c.MaxPathLenZero = false, false }), "is not a CA certificate"},
		"a parent that is none": {
			parent(func(c *x509.Certificate) { c.IsCA, c.MaxPathLen = false, 0 }), `"Example Site CA" is not a CA certificate`,
		},
		"no keyCertSign":    {own(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCRLSign }), "keyCertSign"},
		"no cRLSign":        {own(func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageCertSign }), "cRLSign"},
		"expired":           {own(expire), `Tenant Service CA" expired`},
		"an expired parent": {parent(expire), `"Example Site CA" expired`},
		"not yet valid":     {own(func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) }), "is not valid until"},
		"a gap":             {siteca.PEM(good, ca.Root), "do not chain"},
		"a namesake parent": {siteca.PEM(good, newCA(t).Site), "does not verify"},
		"a stranger":        {siteca.PEM(good, ca.Site, ca.Root, newCA(t).Site), "do not chain"},
		"pathlen":           {parent(func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = 0, true }), "pathlen:0"},
		"another domain":    {parent(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.org"} }), "exclude the domain"},
		"a mere suffix": {
			own(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"bile.example.net"} }), "exclude the domain",
		},
		"one tenant only": {own(func(c *x509.Certificate) { c.PermittedDNSDomains = []string{zone} }), "exclude the domain"},
		"excluded":        {own(func(c *x509.Certificate) { c.ExcludedDNSDomains = []string{"EXAMPLE.net"} }), "exclude the domain"},
		"clients only": {
			own(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }),
			"rules out server certificates",
		},
		"a critical extension": {own(func(c *x509.Certificate) {
			c.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 2, 3, 4}, Critical: true, Value: asn1.NullBytes}}
		}), "critical extension, 1.2.3.4"},
		"the CSR":       {csr, "is a certificate request"},
		"a private key": {siteca.PEM(good) + encode("PRIVATE KEY", key), "holds a private key"},
		"cut short":     {siteca.PEM(good) + siteca.PEM(ca.Site)[:200], "block 2 has no END line"},
		"a file's name": {"chain.pem", "put @ before"},
		"nothing":       {"", "is empty"},
	} {
		t.Run(name, func(t *testing.T) { refused(t, s.Operator, setSigned, fields{"certificate": c.chain}, c.cause) })
	}

	status, body := download(t, s, "ca/pem")
	require.Equal(t, http.StatusNotFound, status)
	require.Contains(t, body, "no CA yet")
	refused(t, stacktest.Onboard(t, s, "tdemo", nil).Login, "sign", fields{"csr": newCSR(t), "labels": "api"}, "no CA yet")
	write(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(good, ca.Site)})
}

func TestSetSignedTakesAnyOrderAndTheRootIsNeverServed(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	for _, order := range []string{"isr", "irs", "sir", "sri", "ris", "rsi", "is", "si", "sisi"} {
		issuer := certify(t, s.CA, write(t, s.Operator, generate, fields{"key_type": "ec"}).Text("csr"))
		var chain string
		for _, letter := range order {
			chain += siteca.PEM(map[rune]*x509.Certificate{'i': issuer, 's': s.CA.Site, 'r': s.CA.Root}[letter])
		}
		first := write(t, s.Operator, setSigned, fields{"certificate": chain})
		saved := "\ufeffFrom the ceremony:\r\n" + strings.ReplaceAll(chain, "\n", "\r\n")
		require.Equal(t, first.Data, write(t, s.Operator, setSigned, fields{"certificate": saved}).Data, order)

		_, body := download(t, s, "ca_chain")
		require.Equal(t, siteca.PEM(issuer, s.CA.Site), body, order)
		_, body = download(t, s, "ca/pem")
		require.Equal(t, siteca.PEM(issuer), body, order)
		answer := sign(t, tenant, fields{"csr": newCSR(t), "labels": "api"})
		require.Equal(t, siteca.PEM(issuer, s.CA.Site), strings.Join(answer.Chain, "\n")+"\n", order)
		require.NoError(t, answer.verify(s.CA.Roots(), "api."+zone), order)
	}
}

func TestTheOldCASignsUntilTheNewOneIsSet(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	request := fields{"csr": newCSR(t), "labels": "api"}
	csr := write(t, s.Operator, generate, fields{"key_type": "ec"}).Text("csr")
	before := sign(t, tenant, request)
	require.NoError(t, before.leaf.CheckSignatureFrom(s.Issuer))

	issuer := certify(t, s.CA, csr)
	write(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(issuer, s.CA.Site)})
	after := sign(t, tenant, request)
	require.False(t, after.Reused)
	require.NoError(t, after.leaf.CheckSignatureFrom(issuer))

	renamed := certify(t, s.CA, csr, func(c *x509.Certificate) { c.RawSubject, c.Subject = nil, pkix.Name{CommonName: "Other"} })
	refused(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(renamed)}, "another subject")
}

func TestACertificateStaysWithinItsChainsEndAndConstraints(t *testing.T) {
	t.Parallel()
	s := stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))
	tenant := stacktest.Onboard(t, s, "tdemo", nil)
	ca := newCA(t, func(c *x509.Certificate) {
		c.NotAfter = time.Now().Add(48 * time.Hour)
		c.PermittedDNSDomains = []string{"." + stack.Domain}
		c.ExcludedDNSDomains = []string{"admin." + zone}
	})
	issuer := certify(t, ca, write(t, s.Operator, generate, fields{"key_type": "ec"}).Text("csr"))
	require.Len(t, write(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(issuer, ca.Site)}).Warnings, 1)

	answer := sign(t, tenant, fields{"csr": newCSR(t), "labels": "api"})
	require.Equal(t, ca.Site.NotAfter, answer.leaf.NotAfter)
	require.Len(t, answer.warnings, 1)
	require.Contains(t, answer.warnings[0], "capped to the CA's own end")
	require.NoError(t, answer.verify(ca.Roots(), "api."+zone))
	refused(t, tenant.Login, "sign", fields{"csr": newCSR(t), "labels": "api,admin"}, "name constraints")
}
