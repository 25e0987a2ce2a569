package clientcerts

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestANameRevokesServersAndAURIRevokesClients(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	server, client := w.sign(w.tenant, api.UsageServer, "worker", w.csr()), w.client("worker")
	answer := w.write(w.tenant, "self/revoke", fields{"name": workerName})
	require.Len(t, answer.Warnings, 1)
	require.Contains(t, answer.Warnings[0], workerURI)
	require.Contains(t, w.verify(server, "sslserver"), revoked)
	require.Contains(t, w.verify(client, "sslclient"), accepted)

	other := stacktest.Onboard(t, w.Site, "other", fields{"allow_client_certs": true}).Login
	w.refused(other, "self/revoke", fields{"name": workerURI}, "not one of the tenant's clients")
	withZoneAsDomain := strings.Replace(workerURI, "://", "://"+path.Base(path.Dir(workerURI))+".", 1)
	w.refused(w.tenant, "self/revoke", fields{"name": withZoneAsDomain}, "not one of the tenant's clients")
	w.refused(w.tenant, "self/revoke", fields{"name": workerURI + "/more"}, "not a client's URI")

	server = w.sign(w.tenant, api.UsageServer, "worker", w.csr())
	w.write(w.tenant, "self/revoke", fields{"name": workerURI})
	require.Contains(t, w.verify(client, "sslclient"), revoked)
	require.Contains(t, w.verify(server, "sslserver"), accepted)

	merged := w.write(w.Operator, "crl/merge", fields{"crl": w.crl(api.UsageClient)})
	require.Equal(t, w.status(client).IssuerID, merged.Text("issuer_id"))
}

func TestACompromisedKeyIsRevokedAndBarredInBothUsages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	csr := w.csr()
	server, client := w.sign(w.tenant, api.UsageServer, "api", csr), w.sign(w.tenant, api.UsageClient, "worker", csr)
	w.write(w.tenant, "self/revoke", fields{"certificate": server.Certificate, "reason": "key_compromise"})
	require.Contains(t, w.verify(client, "sslclient"), revoked)
	w.refused(w.tenant, "sign", fields{"usage": "client", "labels": "worker", "csr": csr}, "[key_compromised]")
}

func TestAClientOutlivesAZoneAndANetworkButNotItsTenant(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write(w.Operator, "tenants/tdemo", fields{"networks": "192.0.2.0/24", "allowed_zones": "shop.example.org"})
	w.write(w.tenant, "self/zones/shop.example.org", nil)
	csr := w.csr()
	client := w.sign(w.tenant, api.UsageClient, "worker", csr)
	w.write(w.Operator, "tenants/tdemo", fields{"networks": "", "allowed_zones": "", "force": true})
	require.Contains(t, w.verify(client, "sslclient"), accepted)

	require.NoError(t, w.Operator.Delete(t.Context(), "tenants/tdemo"))
	require.Contains(t, w.verify(client, "sslclient"), revoked)

	// A namesake inherits neither the leave nor the certificate.
	request := fields{"usage": "client", "labels": "worker", "csr": csr}
	w.write(w.Operator, "tenants/tdemo", nil)
	w.refused(w.Operator, "sign/tdemo", request, "allow_client_certs")
	w.write(w.Operator, "tenants/tdemo", fields{"allow_client_certs": true})
	anew, err := stack.Decode[api.Signed](w.write(w.Operator, "sign/tdemo", request))
	require.NoError(t, err)
	require.Contains(t, w.verify(anew, "sslclient"), accepted)
	require.Contains(t, w.verify(client, "sslclient"), revoked)
}
