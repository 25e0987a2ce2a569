package profile

import (
	"crypto/x509"
	"encoding/hex"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api/scope"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
)

var allOptIns = site.OptIns{AllowSubdomains: true, AllowWildcards: true, AllowApex: true, AllowIPSANs: true}

func validRequest(t *testing.T) *Request {
	t.Helper()
	config, tenant := catest.Site(t)
	request, err := Validate(Input{CSR: catest.CSR(t), Labels: []string{"api"}}, config, tenant, catest.Issuer(t))
	require.NoError(t, err)
	return request
}

func TestASerialNumberHasTheTenantThenTheTimeThenRandomBytes(t *testing.T) {
	request := validRequest(t)
	now := time.UnixMilli(0x01_9a_bc_12_34_56)
	first, second := request.newSerial(now).Bytes(), request.newSerial(now).Bytes()
	require.Len(t, first, 20)
	require.Equal(t, request.tenant.ID[:], first[:8])
	require.Equal(t, []byte{0x12, 0x34, 0x56}, first[8:11])
	require.NotEqual(t, first[11:], second[11:])
}

func TestTheLastCheckWithholdsWhatAFaultWouldLetThrough(t *testing.T) {
	request := validRequest(t)
	good, err := request.Issue(catest.Now)
	require.NoError(t, err)
	name := func(name string) func(*x509.Certificate) {
		return func(c *x509.Certificate) { c.DNSNames = append(c.DNSNames, name) }
	}
	for _, c := range []struct {
		fault func(*x509.Certificate)
		cause string
	}{
		{name("api.other.example.net"), "not below the tenant's zone"},
		{name("tdemo.example.net"), "not below the tenant's zone"},
		{name("a*.tdemo.example.net"), "not a host name"},
		{name("*.tdemo.example.net"), "needs allow_wildcards"},
		{name("a.b.tdemo.example.net"), "needs allow_subdomains"},
		{func(c *x509.Certificate) { c.EmailAddresses = []string{"root@example.net"} }, "addresses alone"},
		{name("admin.tdemo.example.net"), "name constraints"},
		{func(c *x509.Certificate) { c.RawSubject, c.Subject.CommonName = nil, "bao.example.net" }, "CN"},
		{func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(10, 0, 0, 1)} }, "needs allow_ip_sans"},
		{func(c *x509.Certificate) { c.IsCA = true }, "act as a CA"},
		{func(c *x509.Certificate) { c.ExtKeyUsage = nil }, "serverAuth alone"},
	} {
		template := *good.X509
		c.fault(&template)
		der, err := request.issuer.Sign(template, request.key)
		require.NoError(t, err)
		cert, err := request.Reuse(der, catest.Now, catest.Now)
		require.ErrorContains(t, err, c.cause)
		require.Nil(t, cert)
	}
}

func TestAWrongTenantRecordGetsNoNameOfTheSite(t *testing.T) {
	config, tenant := catest.Site(t)
	tenant.OptIns = allOptIns
	for _, c := range [][2]string{
		{"example.net", "bao"}, {"tdemo.example.org", "bao"}, {"example.net", "@"}, {"example.net", "*"}, {"bao.example.net", "@"},
	} {
		tenant.Zone = hostname.Must(c[0])
		request, err := Validate(Input{CSR: catest.CSR(t), Labels: []string{c[1]}}, config, tenant, catest.Issuer(t))
		require.NoError(t, err)
		_, err = request.Issue(catest.Now)
		require.ErrorContains(t, err, "not two labels below the domain")
	}
}

func TestAnExpiredCASignsNothing(t *testing.T) {
	request := validRequest(t)
	_, err := request.Issue(request.issuer.NotAfter)
	require.ErrorContains(t, err, "the CA expired")
}

func TestTheLastCheckKeepsOptInsToTheTenantAndWorkloadsToTheirRoles(t *testing.T) {
	request := validRequest(t)
	good, err := request.Issue(catest.Now)
	require.NoError(t, err)
	request.tenant.OptIns, request.tenant.Networks = allOptIns, []netip.Prefix{netip.MustParsePrefix("10.0.1.0/24")}
	request.workload = &site.Workload{Roles: []site.Role{{Names: []scope.Entry{{Absolute: scope.OfHost("api.tdemo.example.net")}}}}}
	for text, cause := range map[string]string{
		"*.example.net":       "not below the tenant's zone",
		"*.other.example.net": "not below the tenant's zone",
		"*.tdemo.example.net": "name constraints",
		"10.0.2.1":            "outside the tenant's networks",
		"10.0.1.1":            "outside the caller's roles",
		"tdemo.example.net":   "outside the caller's roles",
	} {
		leaf := *good.X509
		if ip := net.ParseIP(text); ip != nil {
			leaf.IPAddresses = []net.IP{ip.To4()}
		} else {
			leaf.DNSNames = append([]string{text}, leaf.DNSNames...)
		}
		require.ErrorContains(t, request.lastCheck(&leaf), cause, text)
	}
}

func TestFingerprintsOfTheFirstReleaseStayAndNewPartsChangeThem(t *testing.T) {
	request := validRequest(t)
	request.keyID, request.issuer.Digest = []byte{1}, [32]byte{2}
	plain := request.Fingerprint()
	require.Equal(t, "c7370fcf8f479186e8f0e521193c791f", hex.EncodeToString(plain.Request[:]))

	request.config.BaseURL = "https://bao.example.net/v1/tenant-pki"
	require.Equal(t, plain.Names, request.Fingerprint().Names)
	require.NotEqual(t, plain.Request, request.Fingerprint().Request)
	request.addresses = []netip.Addr{netip.MustParseAddr("10.0.1.1")}
	require.NotEqual(t, plain.Names, request.Fingerprint().Names)
}
