package clientcerts

import (
	"crypto"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// chain has the site CA sign a CSR.
func (w *world) chain(csr string, edits ...siteca.Edit) string {
	w.t.Helper()
	cert, err := w.CA.Sign(csr, edits...)
	require.NoError(w.t, err)
	return siteca.PEM(cert, w.CA.Site, w.CA.Root)
}

func (w *world) caRequest(key crypto.Signer, name string) string {
	return w.csrFor(key, x509.CertificateRequest{Subject: pkix.Name{CommonName: name}})
}

func (w *world) keyPEM(key crypto.Signer) string {
	w.t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(w.t, err)
	return encode("PRIVATE KEY", der)
}

// bundle returns a CA to import.
func (w *world) bundle(key crypto.Signer, name string, edits ...siteca.Edit) string {
	return w.keyPEM(key) + w.chain(w.caRequest(key, name), edits...)
}

func TestTheClientCAsRequestAsksForACAOfTheDomainsClientsAlone(t *testing.T) {
	t.Parallel()
	w := newWorldWithoutClientCA(t)
	csr := w.write(w.Operator, generate, fields{"usage": "client", "key_type": "ec"}).Text("csr")
	block, _ := pem.Decode([]byte(csr))
	request, err := x509.ParseCertificateRequest(block.Bytes)
	require.NoError(t, err)
	chain := w.chain(csr, func(cert *x509.Certificate) { cert.ExtraExtensions = request.Extensions })
	issuer := w.parse(chain)
	require.Equal(t, "Example Mobile Tenant Client CA", issuer.Subject.CommonName)
	require.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}, issuer.ExtKeyUsage)
	require.Equal(t, x509.KeyUsageCertSign|x509.KeyUsageCRLSign, issuer.KeyUsage)
	require.Equal(t, []string{stack.Domain}, issuer.PermittedURIDomains)
	require.True(t, issuer.MaxPathLenZero)
	requireLintFree(t, issuer)

	require.Empty(t, w.write(w.Operator, setSigned, fields{"usage": "client", "certificate": chain}).Warnings)
	require.Contains(t, w.verify(w.client("worker"), "sslclient"), accepted)
}

func TestTheTwoCeremoniesRunSideBySide(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := w.client("worker")
	serverChain := w.chain(w.write(w.Operator, generate, fields{"key_type": "ec"}).Text("csr"))
	clientChain := w.chain(w.write(w.Operator, generate, fields{"usage": "client", "key_type": "ec"}).Text("csr"))
	w.refused(w.Operator, setSigned, fields{"certificate": clientChain}, "send it with usage=client")
	w.refused(w.Operator, setSigned, fields{"usage": "client", "certificate": serverChain}, "send it with usage=server")

	answer := w.write(w.Operator, setSigned, fields{"usage": "client", "certificate": clientChain})
	require.Contains(t, fmt.Sprint(answer.Warnings), "extendedKeyUsage=clientAuth")
	require.Equal(t, w.parse(clientChain), w.parse(w.client("worker").IssuingCA))
	require.Equal(t, w.Issuer.Raw, w.parse(w.sign(w.tenant, api.UsageServer, "api", w.csr()).IssuingCA).Raw)
	w.write(w.Operator, setSigned, fields{"certificate": serverChain})
	require.Equal(t, w.parse(serverChain), w.parse(w.sign(w.tenant, api.UsageServer, "api", w.csr()).IssuingCA))
	require.Equal(t, w.parse(clientChain), w.parse(w.client("worker").IssuingCA))

	type list struct {
		Info map[string]api.IssuerSummary `json:"key_info"`
	}
	metrics, err := w.Operator.File(t.Context(), "metrics")
	require.NoError(t, err)
	var kinds []string
	for id, issuer := range read[list](w, w.Operator, "issuers", [2]string{"list", "true"}).Info {
		kinds = append(kinds, fmt.Sprintf("%s %t", issuer.Usage, issuer.Active))
		require.Contains(t, string(metrics), fmt.Sprintf("tenant_pki_issuer_info{issuer=%q,usage=%q} 1", id, issuer.Usage))
		require.Contains(t, string(metrics), fmt.Sprintf(`issuer_expiry_timestamp_seconds{issuer=%q,active="%t"}`, id, issuer.Active))
	}
	require.ElementsMatch(t, []string{"server true", "server false", "client true", "client false"}, kinds)

	// The earlier client CA keeps its CRL.
	id := w.write(w.tenant, "self/revoke", fields{"serial_number": old.SerialNumber}).Text("issuer_id")
	der, err := w.anyone.CA().CRL(t.Context(), id)
	require.NoError(t, err)
	crl, err := x509.ParseRevocationList(der)
	require.NoError(t, err)
	require.NoError(t, crl.CheckSignatureFrom(w.parse(old.IssuingCA)))
	require.Len(t, crl.RevokedCertificateEntries, 1)
}

func TestNoImportGivesOneCABothUsages(t *testing.T) {
	t.Parallel()
	w := newWorldWithoutClientCA(t)
	serverKey, clientKey := w.key(), w.key()
	unlimited := func(cert *x509.Certificate) { cert.MaxPathLen, cert.MaxPathLenZero = -1, false }
	server, client := w.bundle(serverKey, "Servers", unlimited), w.bundle(clientKey, "Clients", unlimited)
	w.write(w.Operator, importCA, fields{"pem_bundle": server, "active": true})
	w.write(w.Operator, importCA, fields{"pem_bundle": client, "usage": "client"})
	below := func(parent string, parentKey crypto.Signer) string {
		key := w.key()
		cert, err := (&siteca.CA{Site: w.parse(parent), SiteKey: parentKey}).Sign(w.caRequest(key, "Below"))
		require.NoError(t, err)
		return w.keyPEM(key) + siteca.PEM(cert)
	}
	certOf := func(bundle string) string {
		_, rest := pem.Decode([]byte(bundle))
		return string(rest)
	}
	for _, c := range []struct{ usage, bundle, cause string }{
		{"server", client, "one usage for good"},
		{"client", server, "one usage for good"},
		{"client", w.bundle(serverKey, "Another"), "one usage for good"},
		{"client", w.bundle(w.key(), "servers"), "the same subject"},
		{"server", w.bundle(w.key(), "Clients"), "the same subject"},
		{"client", below(certOf(server), serverKey), "under the other"},
		{"server", below(certOf(client), clientKey), "under the other"},
		{"client", w.keyPEM(w.CA.SiteKey) + siteca.PEM(w.CA.Site), "under the other"},
	} {
		w.refused(w.Operator, importCA, fields{"usage": c.usage, "pem_bundle": c.bundle, "active": true}, c.cause)
	}
	w.refused(w.Operator, setSigned, fields{"certificate": certOf(client)}, "for another key")
	require.Equal(t, "Clients", w.parse(w.client("worker").IssuingCA).Subject.CommonName)
	require.Equal(t, "Servers", w.parse(w.sign(w.tenant, api.UsageServer, "api", w.csr()).IssuingCA).Subject.CommonName)
}

func TestAClientCAAloneSignsNoServer(t *testing.T) {
	t.Parallel()
	w := &world{t: t, Site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t))}
	var err error
	w.CA, err = siteca.New(stack.Domain)
	require.NoError(t, err)
	w.tenant = stacktest.Onboard(t, w.Site, "tdemo", fields{"allow_client_certs": true}).Login
	w.write(w.Operator, importCA, fields{"usage": "client", "pem_bundle": w.bundle(w.key(), "Clients")})
	w.client("worker")
	w.refused(w.tenant, "sign", fields{"labels": "worker", "csr": w.csr()}, "[no_ca]")
	w.refused(w.tenant, "sign", fields{"common_name": workerName, "csr": w.csr()}, "[no_ca]")
}

func TestAChainUnderWhichClientsWouldFailIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorldWithoutClientCA(t)
	const noURIs = "rule out the URIs of clients"
	for _, c := range []struct {
		edit  siteca.Edit
		cause string
	}{
		{func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }, "signed with clientAuth"},
		{func(c *x509.Certificate) { c.PermittedURIDomains = []string{"example.org"} }, noURIs},
		{func(c *x509.Certificate) { c.PermittedURIDomains = []string{"." + stack.Domain} }, noURIs},
		{func(c *x509.Certificate) { c.PermittedURIDomains = []string{"example.net"} }, noURIs}, // Go would take this, and OpenSSL not.
		{func(c *x509.Certificate) { c.ExcludedURIDomains = []string{stack.Domain} }, noURIs},
		{func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.org"} }, "exclude the domain"},
	} {
		w.refused(w.Operator, importCA, fields{"usage": "client", "pem_bundle": w.bundle(w.key(), "Clients", c.edit)}, c.cause)
	}
	w.refused(w.Operator, importCA, fields{"pem_bundle": w.bundle(w.key(), "Clients", siteca.ForClients(stack.Domain))}, "with serverAuth")

	w.write(w.Operator, importCA, fields{"usage": "client", "pem_bundle": w.bundle(w.key(), "Clients", func(c *x509.Certificate) {
		c.PermittedURIDomains, c.ExcludedDNSDomains = []string{".example.net"}, []string{"admin.tdemo." + stack.Domain}
	})})
	require.Contains(t, w.verify(w.client("worker"), "sslclient"), accepted)
	w.refused(w.tenant, "sign", fields{"usage": "client", "labels": "admin", "csr": w.csr()}, "name constraints")
}

func TestAClientPointsToItsOwnCAsFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const base = "http://bao.example.net/v1/tenant-pki"
	w.write(w.Operator, "config", fields{
		"base_url": base, "crl_url": "http://pki.example.net/servers.crl", "issuer_url": "http://pki.example.net/{{issuer_id}}.der",
	})
	signed := w.client("worker")
	leaf, id := w.parse(signed.Certificate), w.status(signed).IssuerID
	require.Equal(t, []string{base + "/issuer/" + id + "/crl"}, leaf.CRLDistributionPoints)
	require.Equal(t, []string{"http://pki.example.net/" + id + ".der"}, leaf.IssuingCertificateURL)
	require.Equal(t, leaf.CRLDistributionPoints[0], read[api.Issuer](w, w.Operator, "issuer/"+id).CRLURL)
	requireLintFree(t, leaf)
}
