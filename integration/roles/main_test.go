// Package roles_test shows that a stolen VM is not a stolen tenant, with the shipped tenant policy, a real host,
// bin/coredns and nsupdate.
package roles_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

const (
	zone    = "tdemo." + stack.Domain
	webRole = "tenants/tdemo/roles/web"
)

// world is a site with the tenant tdemo, which has every opt-in, and a VM with its role web.
type world struct {
	t      *testing.T
	site   *stack.Site
	tenant *stack.Tenant
	vm     *stack.Login
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.Site(t, stacktest.SharedHost(t))}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", fields{
		"index": 1, "metadata": "owner=alice", "allow_subdomains": true, "allow_wildcards": true, "allow_apex": true, "allow_ip_sans": true,
	})
	w.vm = w.login("vm")
	w.operate(webRole, fields{"entity_ids": w.vm.EntityID, "names": `www,*.apps,\*.lab,5.129.20.10.in-addr.arpa.`, "types": "A,TXT"})
	return w
}

func (w *world) login(name string) *stack.Login {
	w.t.Helper()
	login, err := w.site.NewLogin(w.t.Context(), name, w.site.TenantPolicy, nil)
	require.NoError(w.t, err)
	return login
}

func (w *world) write(login *stack.Login, path string, body fields) *stack.Response {
	w.t.Helper()
	response, err := login.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	return response
}

func (w *world) operate(path string, body fields) *stack.Response {
	w.t.Helper()
	return w.write(w.site.Operator, path, body)
}

// refused requires that a write gets a status, with a message that holds cause.
func (w *world) refused(login *stack.Login, path string, body fields, status int, cause string) {
	w.t.Helper()
	_, err := login.Write(w.t.Context(), path, body)
	require.ErrorContains(w.t, err, cause, "%s %v", path, body)
	require.Equal(w.t, status, stack.Status(err), "%v", err)
}

// withCSR adds a request for a new key to a body.
func (w *world) withCSR(body fields) fields {
	w.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	require.NoError(w.t, err)
	body["csr"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
	return body
}
