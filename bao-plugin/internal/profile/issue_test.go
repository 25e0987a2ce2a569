package profile

import (
	"crypto/x509"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/dnsname"
)

func validRequest(t *testing.T) *Request {
	t.Helper()
	config, tenant := catest.Site(t)
	request, err := Validate(Input{CSR: catest.CSR(t), Labels: []string{"api"}}, config, tenant, catest.Issuer(t))
	require.NoError(t, err)
	return request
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
		{name("*.tdemo.example.net"), "not a host name"},
		{name("admin.tdemo.example.net"), "name constraints"},
		{func(c *x509.Certificate) { c.RawSubject, c.Subject.CommonName = nil, "bao.example.net" }, "CN"},
		{func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(10, 0, 0, 1)} }, "DNS names alone"},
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
	for _, zone := range []string{"example.net", "tdemo.example.org"} {
		tenant.Zone = dnsname.Must(zone)
		request, err := Validate(Input{CSR: catest.CSR(t), Labels: []string{"bao"}}, config, tenant, catest.Issuer(t))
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
