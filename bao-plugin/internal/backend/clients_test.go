package backend

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openbao/openbao/sdk/v2/logical"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/acme"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/catest"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/pemfile"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/revocation"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

// clientCABundle returns a CA for clients, to import.
func clientCABundle(t *testing.T) string {
	t.Helper()
	key := catest.Key(t)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "Clients"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(5, 0, 0),
		BasicConstraintsValid: true, IsCA: true, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, &x509.Certificate{Subject: pkix.Name{CommonName: "Root"}}, key.Public(), catest.Key(t))
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return pemtext.Encode("PRIVATE KEY", keyDER) + "\n" + pemfile.EncodeCertificate(der)
}

// sender returns a function that makes a request as the administrator of the fixtures' tenant, and requires that it succeeds.
func sender(t *testing.T, b *backend) func(logical.Operation, string, object) map[string]any {
	return func(operation logical.Operation, path string, data object) map[string]any {
		t.Helper()
		response, err := b.HandleRequest(t.Context(), &logical.Request{Operation: operation, Path: path, Data: data, EntityID: "alice"})
		require.NoError(t, err)
		require.NoError(t, response.Error())
		return response.Data
	}
}

// testdata/format1-clients.json is what the first release with client certificates wrote over format1.json. It never changes.
func TestAStoredClientCAAndItsCertificatesOpen(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	load(t, storage, "format1-clients.json")
	send := sender(t, mountAt(t, storage, 0, func() time.Time { return time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC) }))

	found := send(logical.ReadOperation, "self/inventory", object{"search": "spiffe://"})["key_info"].(map[string]any)
	states := map[string]any{}
	for _, info := range found {
		cert := info.(map[string]any)
		states[cert["uri_sans"].([]string)[0]] = cert["state"]
		require.Subset(t, send(logical.ReadOperation, "issuer/"+cert["issuer_id"].(string), nil), object{"usage": "client", "active": true})
	}
	const worker = "spiffe://example.net/tdemo/worker"
	require.Equal(t, map[string]any{worker: "valid", "spiffe://example.net/tdemo/gone": "revoked"}, states)
	require.Len(t, send(logical.UpdateOperation, "self/revoke", object{"name": worker})["revoked"], 1)

	client := send(logical.UpdateOperation, "sign", object{"usage": "client", "labels": "api", "csr": catest.CSR(t)})
	server := send(logical.UpdateOperation, "sign", object{"labels": "api", "csr": catest.CSR(t)})
	require.Equal(t, "server", server["usage"])
	require.NotEqual(t, client["issuing_ca"], server["issuing_ca"])
	generated := send(logical.UpdateOperation, "intermediate/generate/internal", object{"usage": "client"})
	pending, err := pemfile.Request(generated["csr"].(string))
	require.NoError(t, err)
	require.Equal(t, x509.ECDSA, pending.PublicKeyAlgorithm, "a new key would be RSA")
}

// An earlier release signs servers with any issuer that it finds under these keys.
func TestAClientCAIsStoredWhereAnEarlierReleaseDoesNotLook(t *testing.T) {
	storage := &logical.InmemStorage{}
	load(t, storage, "format1.json")
	serverKeys := func() []string {
		keys, err := logical.CollectKeysWithPrefix(t.Context(), storage, "ca/")
		require.NoError(t, err)
		return slices.DeleteFunc(keys, func(key string) bool { return key != "ca/ceremony" && !strings.HasPrefix(key, "ca/issuers/") })
	}
	send := sender(t, mountAt(t, storage, 0, time.Now))
	send(logical.ListOperation, "issuers/", nil)
	before := serverKeys()
	require.NotEmpty(t, before)

	send(logical.UpdateOperation, "config/ca", object{"usage": "client", "pem_bundle": clientCABundle(t)})
	require.ElementsMatch(t, before, serverKeys())
}

func TestACMENeitherIssuesNorReachesAClientCertificate(t *testing.T) {
	c := newFaultSite(t).withACME().account(acmeAdmin, nil)
	c.must(logical.UpdateOperation, "config/ca", object{"usage": "client", "pem_bundle": clientCABundle(t)})
	c.must(logical.UpdateOperation, acmeTenant, object{"allow_client_certs": true})
	signed := sender(t, c.backend)(logical.UpdateOperation, "sign/"+faultTenant,
		object{"usage": "client", "labels": "www", "csr": catest.CSR(t)})
	certs, err := pemfile.Certificates(signed["certificate"].(string))
	require.NoError(t, err)
	client := certs[0]

	server := c.issue(catest.Key(t), www)
	require.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, server.ExtKeyUsage)
	require.NoError(t, server.CheckSignatureFrom(c.issuer))
	c.want(200, "", c.post("acme/cert/"+string(revocation.SerialOf(server.SerialNumber)), nil))
	c.want(404, acme.Malformed, c.post("acme/cert/"+string(revocation.SerialOf(client.SerialNumber)), nil))
	c.want(404, acme.Malformed, c.acme(logical.ReadOperation, acmeRenewalInfo+"/"+certID(client), nil))
	c.want(403, acme.Unauthorized, c.revokeCert(client, 0))
}
