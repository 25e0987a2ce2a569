package clientcerts

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	zx509 "github.com/zmap/zcrypto/x509"
	"github.com/zmap/zlint/v3"
	"github.com/zmap/zlint/v3/lint"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// requireLintFree requires that zlint finds no fault by the RFCs.
func requireLintFree(t *testing.T, cert *x509.Certificate) {
	t.Helper()
	lints, err := lint.GlobalRegistry().Filter(lint.FilterOptions{
		IncludeSources: lint.SourceList{lint.RFC5280, lint.RFC5480, lint.RFC5891, lint.RFC8813, lint.RFC3279},
	})
	require.NoError(t, err)
	parsed, err := zx509.ParseCertificate(cert.Raw)
	require.NoError(t, err)
	passed := 0
	for name, result := range zlint.LintCertificateEx(parsed, lints).Results {
		require.LessOrEqual(t, result.Status, lint.Pass, "zlint %s: %s", name, result.Details)
		if result.Status == lint.Pass {
			passed++
		}
	}
	require.Greater(t, passed, 20)
}

func TestAClientGetsOneURIAndItsTenantInTheOUWhateverTheCSRAsks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	asked := x509.CertificateRequest{
		Subject:  pkix.Name{OrganizationalUnit: []string{"other"}, CommonName: "admin"},
		DNSNames: []string{workerName}, URIs: []*url.URL{{Scheme: "spiffe", Host: stack.Domain, Path: "/other/admin"}},
	}
	for _, csr := range []string{w.csrFor(w.key(), asked), w.csrFor(rsaKey, asked)} {
		signed := w.sign(w.tenant, api.UsageClient, "Worker", csr)
		leaf := w.parse(signed.Certificate)
		require.Equal(t, []string{workerURI}, signed.URISANs)
		require.Empty(t, signed.Names)
		require.Empty(t, leaf.DNSNames)
		require.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, leaf.ExtKeyUsage)
		require.Equal(t, x509.KeyUsageDigitalSignature, leaf.KeyUsage)
		require.Equal(t, "CN="+workerName+",OU=tdemo,O=Example", leaf.Subject.String())
		require.Contains(t, w.verify(signed, "sslclient"), accepted)
		require.Contains(t, w.verify(signed, "sslserver"), unfit)
		requireLintFree(t, leaf)
	}

	long := w.client(strings.Repeat("x", 63))
	require.Equal(t, "OU=tdemo,O=Example", w.parse(long.Certificate).Subject.String())
	require.Contains(t, w.verify(long, "sslclient"), accepted)
	requireLintFree(t, w.parse(long.Certificate))

	server := w.sign(w.tenant, api.UsageServer, "worker", w.csr())
	require.Equal(t, w.Issuer.Raw, w.parse(server.IssuingCA).Raw)
	require.Contains(t, w.verify(server, "sslserver"), accepted)
	require.Contains(t, w.verify(server, "sslclient"), unfit)
}

func TestNoOptInWidensAClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(w.Operator, "tenants/tdemo", fields{
		"allow_subdomains": true, "allow_wildcards": true, "allow_apex": true, "allow_ip_sans": true,
	})
	for _, c := range []struct {
		body  fields
		cause string
	}{
		{fields{}, "send one label"},
		{fields{"labels": "a,b"}, "2 were asked for"},
		{fields{"labels": "*"}, "is a wildcard"},
		{fields{"labels": "@"}, "cannot be @"},
		{fields{"labels": "a.b"}, "several parts"},
		{fields{"labels": "../other/admin"}, "several parts"},
		{fields{"labels": "a,OU=other"}, "2 were asked for"},
		{fields{"labels": "a%2Fb"}, "letters, digits and hyphens"},
		{fields{"labels": "a", "ip_sans": "10.20.129.5"}, "has no address"},
		{fields{"labels": "a", "zone": "tdemo." + stack.Domain}, "none of its zones"},
		{fields{"common_name": workerName}, "has no DNS name"},
		{fields{"labels": "a", "alt_names": workerName}, "has no DNS name"},
		{fields{"labels": "worker", "uri_sans": workerURI}, "the engine builds"},
	} {
		c.body["usage"], c.body["csr"] = "client", w.csr()
		w.refused(w.tenant, "sign", c.body, c.cause)
	}
	w.refused(w.tenant, "sign", fields{"usage": "both", "labels": "a", "csr": w.csr()}, "is not a usage")
	require.Zero(t, read[struct{ Total int }](w, w.tenant, "self/inventory").Total)
}

func TestAClientNeedsTheOperatorsLeaveAndItsOwnCA(t *testing.T) {
	t.Parallel()
	w := newWorldWithoutClientCA(t)
	request := fields{"usage": "client", "labels": "worker", "csr": w.csr()}
	w.refused(stacktest.Onboard(t, w.Site, "other", nil).Login, "sign", request, "allow_client_certs")
	w.refused(w.Operator, "sign/other", request, "allow_client_certs")
	w.refused(w.tenant, "sign", request, "both with usage=client [no_ca]")
	_, err := w.anyone.CA().For(api.UsageClient).Chain(t.Context())
	require.Equal(t, api.CodeNoCA, api.CodeOf(err))

	_, err = w.ClientCeremony(t.Context())
	require.NoError(t, err)
	w.write(w.tenant, "sign", request)
	w.write(w.Operator, "tenants/tdemo", fields{"suspended": true})
	w.refused(w.tenant, "sign", request, "suspended")
	w.write(w.Operator, "tenants/tdemo", fields{"suspended": false, "allow_client_certs": false})
	w.refused(w.tenant, "sign", request, "allow_client_certs")
}

func TestReuseAndSuccessorsKeepToOneUsageAndTheLimitCountsBoth(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	csr := w.csr()
	server := w.sign(w.tenant, api.UsageServer, "worker", csr)
	client := w.sign(w.tenant, api.UsageClient, "worker", csr)
	require.False(t, client.Reused)
	require.Equal(t, client.SerialNumber, w.sign(w.tenant, api.UsageClient, "worker", csr).SerialNumber)
	require.Equal(t, server.SerialNumber, w.sign(w.tenant, "", "worker", csr).SerialNumber)
	other := w.sign(w.tenant, api.UsageClient, "other", csr)
	require.Empty(t, w.status(client).ReplacedBy)
	next := w.client("worker")
	require.Equal(t, next.SerialNumber, w.status(client).ReplacedBy)
	require.Empty(t, w.status(server).ReplacedBy)
	require.Empty(t, w.status(other).ReplacedBy)

	require.Equal(t, api.UsageServer, w.status(server).Usage)
	require.Equal(t, api.UsageClient, w.status(next).Usage)
	require.Equal(t, []string{workerURI}, w.status(next).URISANs)
	type page struct{ Keys []string }
	workers := []string{client.SerialNumber, next.SerialNumber}
	require.ElementsMatch(t, workers, read[page](w, w.tenant, "self/inventory", [2]string{"search", "tdemo/work"}).Keys)
	require.ElementsMatch(t, workers, read[page](w, w.Operator, "certs", [2]string{"name", workerURI}).Keys)
	require.Equal(t, []string{server.SerialNumber}, read[page](w, w.Operator, "certs", [2]string{"name", workerName}).Keys)

	w.write(w.Operator, "tenants/tdemo", fields{"max_certs": 4})
	w.refused(w.tenant, "sign", fields{"usage": "client", "labels": "more", "csr": csr}, "max_certs")
}

func TestAWorkloadHasTheClientsWhoseNamesItsRoleCovers(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	vm, err := w.NewLogin(t.Context(), "vm", w.TenantPolicy, nil)
	require.NoError(t, err)
	w.write(w.Operator, "tenants/tdemo/roles/jobs", fields{"entity_ids": vm.EntityID, "names": "worker,*.admin"})
	own, admin := w.sign(vm, api.UsageClient, "worker", w.csr()), w.client("admin")
	const outside = "outside the roles"
	w.refused(vm, "sign", fields{"usage": "client", "labels": "admin", "csr": w.csr()}, outside)
	w.refused(vm, "self/revoke", fields{"serial_number": admin.SerialNumber}, outside)
	w.refused(vm, "self/revoke", fields{"name": admin.URISANs[0]}, outside)

	// A key that the workload shares with a client outside its role gives it no say over that client.
	csr := w.csr()
	shared := w.sign(w.tenant, api.UsageClient, "admin", csr)
	w.write(vm, "self/revoke", fields{"serial_number": w.sign(vm, api.UsageClient, "worker", csr).SerialNumber, "reason": "key_compromise"})
	require.Equal(t, api.CertificateValid, w.status(shared).State)

	w.write(vm, "self/revoke", fields{"name": workerURI})
	require.Equal(t, api.CertificateRevoked, w.status(own).State)
	require.Equal(t, api.CertificateValid, w.status(admin).State)
}
