package profile

import (
	"crypto/x509"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/ca"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
)

func clientIssuer(t *testing.T) *ca.Issuer {
	t.Helper()
	key := catest.Key(t)
	issuer, err := ca.NewIssuer(key, catest.Certify(t, key.Public()), api.UsageClient)
	require.NoError(t, err)
	return issuer
}

func TestAnIssuerTakesNoRequestOfTheOtherUsage(t *testing.T) {
	config, tenant := catest.Site(t)
	tenant.AllowClientCerts = true
	for usage, issuer := range map[api.Usage]*ca.Issuer{"": clientIssuer(t), api.UsageClient: catest.Issuer(t)} {
		_, err := Validate(Input{CSR: catest.CSR(t), Usage: usage, Labels: []string{"api"}}, config, tenant, issuer)
		require.ErrorContains(t, err, "was given the request of")
	}
}

func TestTheLastCheckWithholdsAFaultyClient(t *testing.T) {
	config, tenant := catest.Site(t)
	tenant.AllowClientCerts = true
	input := Input{CSR: catest.CSR(t), Usage: api.UsageClient, Labels: []string{"worker"}}
	request, err := Validate(input, config, tenant, clientIssuer(t))
	require.NoError(t, err)
	good, err := request.Issue(catest.Now)
	require.NoError(t, err)
	uri := func(host, path string) func(*x509.Certificate) {
		return func(c *x509.Certificate) { c.URIs = []*url.URL{{Scheme: "spiffe", Host: host, Path: path}} }
	}
	const foreign = "not one of the tenant's identities"
	for _, c := range []struct {
		fault func(*x509.Certificate)
		cause string
	}{
		{uri("example.net", "/other/worker"), foreign},
		{uri("example.org", "/tdemo/worker"), foreign},
		{uri("example.net", "/tdemo/../other/worker"), foreign},
		{uri("example.net", "/tdemo/api"), "its CN"},
		{func(c *x509.Certificate) { c.URIs = append(c.URIs, c.URIs[0]) }, "one URI alone"},
		{func(c *x509.Certificate) { c.DNSNames = []string{"worker.tdemo.example.net"} }, "one URI alone"},
		{func(c *x509.Certificate) {
			c.RawSubject, c.Subject.OrganizationalUnit = nil, []string{"tdemo", "other"}
		}, "its OU"},
		{func(c *x509.Certificate) { c.ExtKeyUsage = append(c.ExtKeyUsage, x509.ExtKeyUsageServerAuth) }, "clientAuth alone"},
	} {
		template := *good.X509
		c.fault(&template)
		der, err := request.issuer.Sign(template, request.key)
		require.NoError(t, err)
		cert, err := request.Reuse(der, catest.Now, catest.Now)
		require.ErrorContains(t, err, c.cause)
		require.Nil(t, cert)
	}
	_, err = validRequest(t).Reuse(good.X509.Raw, catest.Now, catest.Now)
	require.ErrorContains(t, err, "serverAuth alone")
}
