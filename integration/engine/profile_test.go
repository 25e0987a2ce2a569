package engine

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	zx509 "github.com/zmap/zcrypto/x509"
	"github.com/zmap/zlint/v3"
	"github.com/zmap/zlint/v3/lint"
	"pgregory.net/rapid"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func rsaKey(t *testing.T, bits int) *rsa.PrivateKey {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, bits)
	require.NoError(t, err)
	return key
}

func manyLabels(count int) []string {
	labels := make([]string, count)
	for i := range labels {
		labels[i] = fmt.Sprint("host", i)
	}
	return labels
}

// greedy asks in the CSR for all that the profile forbids.
func greedy(name string) *x509.CertificateRequest {
	return &x509.CertificateRequest{
		Subject:        pkix.Name{CommonName: name, Organization: []string{"Evil"}, Country: []string{"XX"}},
		DNSNames:       []string{name, "*." + stack.Domain, "api.other." + stack.Domain},
		IPAddresses:    []net.IP{net.IPv4(10, 20, 129, 1)},
		EmailAddresses: []string{"root@example.net"},
		URIs:           []*url.URL{{Scheme: "spiffe", Host: "example.net"}},
		ExtraExtensions: []pkix.Extension{
			{Id: asn1.ObjectIdentifier{2, 5, 29, 19}, Critical: true, Value: []byte{0x30, 3, 1, 1, 0xff}}, // CA:TRUE
			{Id: asn1.ObjectIdentifier{2, 5, 29, 15}, Critical: true, Value: []byte{3, 2, 1, 6}},          // keyCertSign, cRLSign
			{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Value: []byte{0x30, 6, 6, 4, 0x55, 0x1d, 0x25, 0}},  // anyExtendedKeyUsage
			{Id: asn1.ObjectIdentifier{1, 2, 3, 4}, Value: asn1.NullBytes},
		},
	}
}

// requireProfile checks every part of a certificate, and that zlint finds no fault by the RFCs. Addresses come
// after the names.
func requireProfile(t require.TestingT, s *stack.Site, answer signed, key crypto.Signer, names ...string) {
	leaf := answer.leaf
	inLeaf := slices.Clone(leaf.DNSNames)
	for _, ip := range leaf.IPAddresses {
		inLeaf = append(inLeaf, ip.String())
	}
	require.Equal(t, names, inLeaf)
	require.Equal(t, names, slices.Concat(answer.Names, answer.IPSANs))
	require.Zero(t, len(leaf.URIs)+len(leaf.EmailAddresses))
	subject := "OU=Mobile Tenant Services,O=Example"
	if len(leaf.DNSNames) > 0 && len(names[0]) <= 64 {
		subject = "CN=" + names[0] + "," + subject
	}
	require.Equal(t, subject, leaf.Subject.String())
	require.True(t, key.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(leaf.PublicKey))

	usage := x509.KeyUsageDigitalSignature
	if _, isRSA := key.(*rsa.PrivateKey); isRSA {
		usage |= x509.KeyUsageKeyEncipherment
	}
	require.Equal(t, usage, leaf.KeyUsage)
	require.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, leaf.ExtKeyUsage)
	require.False(t, leaf.IsCA)
	critical := map[string]bool{}
	for _, extension := range leaf.Extensions {
		critical[extension.Id.String()] = extension.Critical
	}
	require.Equal(t, map[string]bool{
		"2.5.29.14": false, "2.5.29.15": true, "2.5.29.17": false, "2.5.29.19": true, "2.5.29.35": false, "2.5.29.37": false,
	}, critical)
	require.NoError(t, answer.verify(s.CA.Roots(), strings.Replace(names[0], "*", "any", 1)))

	lints, err := lint.GlobalRegistry().Filter(lint.FilterOptions{
		IncludeSources: lint.SourceList{lint.RFC5280, lint.RFC5480, lint.RFC5891, lint.RFC8813, lint.RFC3279},
	})
	require.NoError(t, err)
	parsed, err := zx509.ParseCertificate(leaf.Raw)
	require.NoError(t, err)
	passed := 0
	for name, result := range zlint.LintCertificateEx(parsed, lints).Results {
		require.LessOrEqual(t, result.Status, lint.Pass, "zlint %s: %s", name, result.Details)
		if result.Status == lint.Pass {
			passed++
		}
	}
	require.Greater(t, passed, 30, "too few lints applied")
}

func TestTheCSRGivesItsKeyAndNothingElse(t *testing.T) {
	t.Parallel()
	for _, caType := range []string{"ec", "rsa"} {
		s, tenant := signingSite(t)
		issuer := certify(t, s.CA, write(t, s.Operator, generate, fields{"key_type": caType}).Text("csr"))
		write(t, s.Operator, setSigned, fields{"certificate": siteca.PEM(issuer, s.CA.Site)})
		for _, key := range []crypto.Signer{newKey(t), rsaKey(t, 2048)} {
			answer := sign(t, tenant, fields{"csr": csrFrom(t, key, greedy("bao."+stack.Domain)), "labels": "API, www,api"})
			requireProfile(t, s, answer, key, "api."+zone, "www."+zone)

			require.Equal(t, siteca.PEM(issuer), answer.IssuingCA+"\n")
			require.Regexp(t, `^([0-9a-f]{2}:){19}[0-9a-f]{2}$`, answer.Serial)
			require.Equal(t, answer.leaf.SerialNumber.Text(16), strings.ReplaceAll(answer.Serial, ":", ""))
			require.Equal(t, answer.leaf.NotBefore.Unix(), answer.NotBefore)
			require.Equal(t, answer.leaf.NotAfter.Unix(), answer.Expiration)
			require.Equal(t, 8760*time.Hour+30*time.Second, answer.leaf.NotAfter.Sub(answer.leaf.NotBefore))
			require.Equal(t, answer.leaf.NotAfter.Add(-1440*time.Hour).Unix(), answer.RenewAt)
			require.Empty(t, answer.warnings)
		}
	}
}

func TestNamesAtTheLimitsAreSigned(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	key := newKey(t)
	csr := csrFrom(t, key, &x509.CertificateRequest{})
	longestCN := strings.Repeat("a", 64-len("."+zone))
	for _, labels := range [][]string{
		{longestCN}, {longestCN + "a", "api"}, {strings.Repeat("a", 63)}, {"0"}, {"xn--bcher-kva"}, manyLabels(100),
	} {
		var names []string
		for _, label := range labels {
			names = append(names, label+"."+zone)
		}
		requireProfile(t, s, sign(t, tenant, fields{"csr": csr, "labels": labels}), key, names...)
	}
}

func TestEachBadNameIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	_, tenant := signingSite(t)
	csr := newCSR(t)
	for _, c := range []struct {
		body  fields
		cause string
	}{
		{fields{}, "no name was asked for"},
		{fields{"labels": ""}, "no name was asked for"},
		{fields{"labels": "api,,www"}, "a label is empty"},
		{fields{"labels": "@"}, "allow_apex"},
		{fields{"labels": "*"}, "allow_wildcards"},
		{fields{"labels": "a*"}, "wildcard"},
		{fields{"labels": "api.ocp4"}, "allow_subdomains"},
		{fields{"labels": "*.apps.ocp4"}, "allow_wildcards and allow_subdomains"},
		{fields{"labels": "api."}, "looks like a full name"},
		{fields{"labels": "api,bao." + stack.Domain + "."}, "looks like a full name"},
		{fields{"labels": "10.20.129.1"}, "send it in ip_sans"},
		{fields{"labels": "a\u3002b"}, "not ASCII"},
		{fields{"labels": "\u212aube"}, "not ASCII"},
		{fields{"labels": "xn--a"}, "Punycode"},
		{fields{"labels": "a\x00b"}, "only letters"},
		{fields{"labels": "a\nb"}, "only letters"},
		{fields{"labels": "a b"}, "only letters"},
		{fields{"labels": `a\046b`}, "only letters"},
		{fields{"labels": "_acme-challenge"}, "only letters"},
		{fields{"labels": []string{"a,b"}}, "only letters"},
		{fields{"labels": "-a"}, "hyphen"},
		{fields{"labels": "a-"}, "hyphen"},
		{fields{"labels": strings.Repeat("a", 64)}, "at most 63"},
		{fields{"labels": manyLabels(101)}, "at most 100"},
		{fields{"labels": "api", "common_name": "api." + zone}, "both labels and common_name"},
		{fields{"common_name": zone}, "apex"},
		{fields{"common_name": "*." + zone}, "wildcard"},
		{fields{"common_name": "a.b." + zone}, "more than one label"},
		{fields{"common_name": "api"}, "outside the tenant's zone"},
		{fields{"common_name": "api.x" + zone}, "outside the tenant's zone"},
		{fields{"common_name": "api." + zone + ".example.org"}, "outside the tenant's zone"},
		{fields{"common_name": "5.129.20.10.in-addr.arpa"}, "outside the tenant's zone"},
		{fields{"common_name": "10.20.129.1"}, "like an IP address"},
		{fields{"common_name": "root@api." + zone}, "only letters"},
		{fields{"common_name": "api." + zone, "alt_names": "bao." + stack.Domain}, "outside the tenant's zone"},
		{fields{"labels": "api", "ip_sans": "10.20.129.1"}, "allow_ip_sans"},
		{fields{"labels": "api", "uri_sans": "spiffe://example.net"}, "uri_sans: certificates hold no such names"},
		{fields{"labels": "api", "other_sans": "1.2.3;UTF8:x"}, "other_sans: certificates hold no such names"},
		{fields{"labels": "api", "format": "der"}, "use pem"},
		{fields{"labels": "api", "ttl": "500ms"}, "whole seconds"},
		{fields{"labels": "api", "ttl": "-1h"}, "negative"},
		{fields{"labels": "api", "tenant": "other"}, `unknown field "tenant"`},
		{fields{"labels": "api", "key_usage": "CertSign"}, `unknown field "key_usage"`},
	} {
		t.Run(c.cause, func(t *testing.T) {
			c.body["csr"] = csr
			refused(t, tenant.Login, "sign", c.body, c.cause)
		})
	}
}

func TestAP384KeyIsSigned(t *testing.T) {
	t.Parallel()
	_, tenant := signingSite(t)
	key, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	require.NoError(t, err)
	answer, err := tenant.Write(t.Context(), "sign", fields{"csr": csrFrom(t, key, &x509.CertificateRequest{}), "labels": "api"})
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(decode(t, answer.Text("certificate")))
	require.NoError(t, err)
	require.True(t, key.PublicKey.Equal(leaf.PublicKey))
	require.Equal(t, x509.KeyUsageDigitalSignature, leaf.KeyUsage)
}

func TestEachBadCSRIsRefusedWithItsCauseAndNeverRepeated(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	p521, err := ecdsa.GenerateKey(elliptic.P521(), rand.Reader)
	require.NoError(t, err)
	_, edwards, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(newKey(t))
	require.NoError(t, err)
	good := newCSR(t)
	forged := decode(t, good)
	forged[len(forged)-1] ^= 1
	empty := &x509.CertificateRequest{}

	for _, c := range []struct{ csr, cause string }{
		{csrFrom(t, rsaKey(t, 2040), empty), "RSA of 2040 bits"},
		{csrFrom(t, p521, empty), "P-521"},
		{csrFrom(t, edwards, empty), "Ed25519"},
		{encode("CERTIFICATE REQUEST", forged), "signature does not verify"},
		{encode("CERTIFICATE REQUEST", forged[:100]), "not a well-formed"},
		{encode("PRIVATE KEY", private), "holds a private key"},
		{good + encode("PRIVATE KEY", private), "holds a private key"},
		{base64.StdEncoding.EncodeToString(private), "holds a private key"},
		{siteca.PEM(s.Issuer), "this is a certificate,"},
		{good + good, "2 PEM blocks"},
		{good[:150], "no END line"},
		{good + strings.Repeat("x", 300_000), "send at most"},
		{"api.csr", "put @ before"},
		{"", "is empty"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			_, err := tenant.Write(t.Context(), "sign", fields{"csr": c.csr, "labels": "api"})
			require.ErrorContains(t, err, c.cause)
			require.Equal(t, http.StatusBadRequest, stack.Status(err))
			require.NotRegexp(t, `[A-Za-z0-9+/]{40}`, err.Error())
		})
	}
}

func TestRequestsOfTheBuiltInPKIsClientsAlwaysGetANewCertificate(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	key := newKey(t)
	csr := csrFrom(t, key, greedy("api."+zone))
	serials := map[string]bool{}
	for _, body := range []fields{
		{
			"common_name": "api." + zone, "alt_names": "api." + zone + ",WWW." + zone, "ip_sans": "", "uri_sans": "", "ttl": "2160h0m0s",
			"exclude_cn_from_sans": "true",
		},
		{"common_name": "", "alt_names": "api." + zone + ",www." + zone, "ttl": "", "exclude_cn_from_sans": ""},
		{"common_name": "api." + zone + ".", "alt_names": "www." + zone, "format": "pem", "remove_roots_from_chain": false},
	} {
		body["csr"] = csr
		for range 2 {
			answer := parseSigned(t, write(t, tenant.Login, "sign/self", body))
			requireProfile(t, s, answer, key, "api."+zone, "www."+zone)
			serials[answer.Serial] = true
		}
	}
	require.Len(t, serials, 6)
}

func TestTTLOnlyShortens(t *testing.T) {
	t.Parallel()
	s, tenant := signingSite(t)
	write(t, s.Operator, "config", fields{"cert_ttl": "90h"})
	short := sign(t, tenant, fields{"csr": newCSR(t), "labels": "api", "ttl": "3h"})
	require.EqualValues(t, 3*3600+30, short.Expiration-short.NotBefore)
	require.EqualValues(t, 3600, short.Expiration-short.RenewAt)
	require.Empty(t, short.warnings)

	long := sign(t, tenant, fields{"csr": newCSR(t), "labels": "api", "ttl": "91h"})
	require.EqualValues(t, 90*3600+30, long.Expiration-long.NotBefore)
	require.Len(t, long.warnings, 1)
}

func TestANameOverTheDNSLimitIsRefused(t *testing.T) {
	t.Parallel()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	write(t, s.Operator, "config", fields{"domain": strings.Repeat(strings.Repeat("d", 60)+".", 3) + stack.Domain})
	refused(t, stacktest.Onboard(t, s, "tdemo", nil).Login, "sign", fields{"csr": newCSR(t), "labels": strings.Repeat("a", 63)},
		"at most 253")
}

// Exactly the plain labels are signed, whichever way they are sent and whatever the CSR holds.
func TestNoInputGetsANameOutsideTheZone(t *testing.T) {
	seedRapid(t)
	s, tenant := signingSite(t)
	key := newKey(t)
	plain := regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?$`)
	piece := rapid.SampledFrom([]string{
		"a", "B", "7", "-", ".", "*", "@", "_", "\x00", "\\", "/", ":", "\u212a", "\u3002", "\uff0e", "other", stack.Domain,
		strings.Repeat("c", 31),
	})
	hostile := rapid.Map(rapid.SliceOfN(piece, 1, 4), func(pieces []string) string { return strings.Join(pieces, "") })
	label := rapid.OneOf(
		rapid.StringMatching(`[A-Za-w0-9]([A-Za-z0-9-]{0,50}[a-z])?`).Filter(func(text string) bool {
			return !strings.Contains(text,
				"--")
		}),
		hostile,
	)
	outcomes := map[bool]int{}

	rapid.Check(t, func(rt *rapid.T) {
		labels := rapid.SliceOfN(label, 1, 3).Draw(rt, "labels")
		body := fields{"csr": csrFrom(rt, key, greedy(rapid.StringMatching(`[a-z*]{1,8}\.[a-z]{1,8}`).Draw(rt, "name in the CSR")))}
		suffix := rapid.SampledFrom([]string{
			"", "", "." + zone, "." + strings.ToUpper(zone), "." + stack.Domain, ".other." + stack.Domain,
		}).Draw(rt, "suffix")
		var sent, names []string
		allowed := suffix == "" || strings.EqualFold(suffix, "."+zone)
		for _, label := range labels {
			sent = append(sent, label+suffix)
			allowed = allowed && plain.MatchString(label)
			if name := strings.ToLower(label) + "." + zone; !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if suffix == "" {
			body["labels"] = sent
		} else {
			body["common_name"], body["alt_names"] = sent[0], sent[1:]
		}
		response, err := tenant.Write(t.Context(), "sign", body)
		outcomes[allowed]++
		if !allowed {
			require.Equal(rt, http.StatusBadRequest, stack.Status(err), "%v", err)
			return
		}
		require.NoError(rt, err)
		requireProfile(rt, s, parseSigned(rt, response), key, names...)
	})
	require.Len(t, outcomes, 2, "the generator must reach both outcomes")
}
