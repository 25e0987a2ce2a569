package provider_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const (
	apiLabel     = `labels = ["api"]`
	oneAdded     = "1 added, 0 changed, 0 destroyed"
	oneChanged   = "0 added, 1 changed, 0 destroyed"
	notRevokedAs = "tenantctl cert revoke "
)

// certificate declares one for the request in host.csr.
func certificate(label string, arguments ...string) string {
	const block = "resource \"tenantzone_certificate\" %q {\n csr = file(\"host.csr\")\n %s\n}\n"
	return fmt.Sprintf(block, label, strings.Join(arguments, "\n "))
}

// newHostKey writes host.csr for a new key.
func (w *workspace) newHostKey() *ecdsa.PrivateKey {
	w.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	w.write("host.csr", requestFor(w.t, key, "host"))
	return key
}

func requestFor(t *testing.T, key *ecdsa.PrivateKey, name string) string {
	t.Helper()
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: name}}, key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
}

func (w *workspace) serialOf(label string) string {
	w.t.Helper()
	return w.attributes("tenantzone_certificate." + label)["serial_number"].(string)
}

// certsAre requires that the engine has each certificate in a state.
func (w *world) certsAre(state string, serials ...string) {
	w.t.Helper()
	for _, serial := range serials {
		answer, err := w.tenant.Read(w.t.Context(), "self/certs/"+serial)
		require.NoError(w.t, err)
		require.Equal(w.t, state, answer.Text("state"), serial)
	}
}

// asTenant writes to the engine without the provider.
func (w *world) asTenant(path string, fields stack.Fields) *stack.Response {
	w.t.Helper()
	answer, err := w.tenant.Write(w.t.Context(), path, fields)
	require.NoError(w.t, err)
	return answer
}

// verified returns the certificate in the state, once its full_chain has led to the site's root.
func (w *world) verified(label string, usage x509.ExtKeyUsage) *x509.Certificate {
	w.t.Helper()
	block, rest := pem.Decode([]byte(w.attributes("tenantzone_certificate." + label)["full_chain"].(string)))
	leaf, err := x509.ParseCertificate(block.Bytes)
	require.NoError(w.t, err)
	chain := x509.NewCertPool()
	require.True(w.t, chain.AppendCertsFromPEM(rest))
	_, err = leaf.Verify(x509.VerifyOptions{Roots: w.site.CA.Roots(), Intermediates: chain, KeyUsages: []x509.ExtKeyUsage{usage}})
	require.NoError(w.t, err)
	return leaf
}

// newWorldWithoutDNS has a site of its own, for a test that changes the site.
func newWorldWithoutDNS(t *testing.T, fields stack.Fields) *world {
	t.Helper()
	site := stacktest.Site(t, stacktest.SharedHost(t))
	fields["index"] = 1
	tenant := stacktest.Onboard(t, site, "tdemo", fields)
	return &world{workspace: newWorkspace(t, site, tenant.Token()), site: site, tenant: tenant}
}

func TestACertificateChangesWithItsKeyOrNamesAndNotWithTheirSpelling(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.Fields{"allow_ip_sans": true, "networks": "2001:db8:ce::/48"})
	key := w.newHostKey()
	w.declare(certificate("it", `labels = ["API", "www"]`, `ip_sans = ["2001:DB8:CE:0::5"]`, `ttl = "1d"`))
	w.apply(oneAdded)
	leaf, first := w.verified("it", x509.ExtKeyUsageServerAuth), w.serialOf("it")
	require.NoError(t, leaf.VerifyHostname("www."+w.tenant.Zone))
	require.NoError(t, leaf.VerifyHostname("2001:db8:ce::5"))
	require.Equal(t, "api."+w.tenant.Zone, leaf.Subject.CommonName+".")
	require.Equal(t, 24*time.Hour, leaf.NotAfter.Sub(leaf.NotBefore).Round(time.Hour))
	require.True(t, key.PublicKey.Equal(leaf.PublicKey))

	w.write("host.csr", "\ufeffMade again:\r\n"+strings.ReplaceAll(requestFor(t, key, "other"), "\n", "\r\n")+"\r\nThe end")
	w.declare(certificate("it", `labels = ["WWW", "api", "www"]`, `ip_sans = ["2001:db8:ce::5"]`, `ttl = 86400`, `zone = upper("ZONE")`))
	w.planIsEmpty()

	w.declare(certificate("it", apiLabel))
	w.apply(oneChanged)
	second := w.serialOf("it")
	key = w.newHostKey()
	w.apply(oneChanged)
	require.True(t, key.PublicKey.Equal(w.verified("it", x509.ExtKeyUsageServerAuth).PublicKey))
	require.Equal(t, []any{first, second}, w.attributes("tenantzone_certificate.it")["earlier_serial_numbers"])
	third := w.serialOf("it")
	w.certsAre("valid", first, second, third)
	w.destroy()
	w.certsAre("revoked", first, second, third)
}

func TestACertificateIsReissuedWhenRevokedOrDue(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.newHostKey()
	w.declare(certificate("it", apiLabel), certificate("brief", `labels = ["brief"]`, `ttl = "3s"`))
	w.apply("2 added")
	revoked, due := w.serialOf("it"), w.serialOf("brief")
	w.asTenant("self/revoke", stack.Fields{"serial_number": revoked})
	renewAt, err := time.Parse(time.RFC3339, w.attributes("tenantzone_certificate.brief")["renew_at"].(string))
	require.NoError(t, err)
	<-time.After(time.Until(renewAt))

	// With no refresh the state still says valid, so renew_at alone decides.
	require.Contains(t, w.tofu("apply", "-auto-approve", "-refresh=false"), oneChanged)
	require.NotEqual(t, due, w.serialOf("brief"))
	w.tofu("apply", "-auto-approve", "-target=tenantzone_certificate.it")
	require.NotEqual(t, revoked, w.serialOf("it"))
	w.certsAre("valid", w.serialOf("it"))
}

func TestACertificateIsReissuedWhenTheEngineHasLostIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.newHostKey()
	w.declare(certificate("it", apiLabel))
	w.apply(oneAdded)
	require.NoError(t, w.site.Operator.Delete(t.Context(), "tenants/"+w.tenant.Name))
	_, err := w.site.Operator.Write(t.Context(), "tenants/"+w.tenant.Name, stack.Fields{"entity_ids": w.tenant.EntityID})
	require.NoError(t, err)
	w.apply(oneChanged)
	w.certsAre("valid", w.serialOf("it"))
}

func TestASharedCertificateIsRevokedWithItsLastResource(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.newHostKey()
	w.declare(certificate("a", apiLabel), certificate("b", apiLabel))
	w.apply("2 added")
	operator := newWorkspace(t, w.site, w.site.Operator.Token())
	operator.write("host.csr", w.read("host.csr"))
	operator.write("main.tf", certificate("c", apiLabel, fmt.Sprintf("tenant = %q", w.tenant.Name)))
	operator.apply(oneAdded)
	serial := w.serialOf("a")
	require.Equal(t, []string{serial, serial}, []string{w.serialOf("b"), operator.serialOf("c")})

	require.Contains(t, strings.Join(strings.Fields(operator.tofu("destroy", "-auto-approve")), " "), notRevokedAs+serial)
	w.certsAre("valid", serial)
	w.destroy()
	w.certsAre("revoked", serial)
}

func TestReplacingACertificateNeverRevokesTheOneJustGiven(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	w.newHostKey()
	w.declare(
		certificate("plain", apiLabel), certificate("tainted", `labels = ["db"]`),
		certificate("early", `labels = ["www"]`, "lifecycle { create_before_destroy = true }"))
	w.apply("3 added")
	plain, tainted, early := w.serialOf("plain"), w.serialOf("tainted"), w.serialOf("early")
	w.tofu("taint", "tenantzone_certificate.tainted")
	w.tofu("apply", "-auto-approve", "-replace=tenantzone_certificate.plain", "-replace=tenantzone_certificate.early")
	w.certsAre("revoked", plain, tainted)
	require.Equal(t, early, w.serialOf("early"))
	present := []string{w.serialOf("plain"), w.serialOf("tainted"), early}
	w.certsAre("valid", present...)
	w.destroy()
	w.certsAre("revoked", present...)
}

func TestAnImportedCertificatePlansNothingAndHoldsOnlyOnceItIsSaved(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stack.Fields{"allow_subdomains": true})
	w.newHostKey()
	lab := "lab." + strings.TrimSuffix(w.tenant.Zone, ".")
	w.asTenant("self/zones/"+lab, stack.Fields{})
	request := stack.Fields{"csr": w.read("host.csr"), "labels": "api,www", "zone": lab, "ttl": "48h", "holder": "other"}
	serial := w.asTenant("sign", request).Text("serial_number")
	declared := certificate("it", `labels = ["WWW", "api"]`, `zone = "lab.ZONE"`, `ttl = "2d"`)

	w.declare(declared, fmt.Sprintf("import {\n to = tenantzone_certificate.it\n id = %q\n}\n", w.tenant.Name+":"+serial))
	require.Contains(t, w.tofu("plan"), "1 to import, 0 to add, 0 to change, 0 to destroy")
	w.declare(declared)
	w.importAs("tenantzone_certificate.it", strings.ToUpper(strings.ReplaceAll(serial, ":", "")))
	w.planIsEmpty()
	w.asTenant("self/revoke", stack.Fields{"serial_number": serial, "holder": "other"})
	w.certsAre("valid", serial)

	w.newHostKey()
	require.Contains(t, w.tofu("plan"), "0 to add, 1 to change, 0 to destroy")
	w.destroy()
	w.certsAre("revoked", serial) // So neither the first plan nor a later one has left a holder.
}

func TestAPrivateKeyNeverEntersThePlanOrTheState(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	der, err := x509.MarshalPKCS8PrivateKey(w.newHostKey())
	require.NoError(t, err)
	private, request := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), w.read("host.csr")
	w.write("host.csr", request+private)
	w.declare(certificate("it", apiLabel))
	require.Contains(t, w.fails("plan", "-out=saved"), "holds a private key")
	_, err = os.Stat(filepath.Join(w.dir, "saved"))
	require.ErrorIs(t, err, os.ErrNotExist)

	// Here the plan cannot see the text, and neither does it know whether the request will change.
	late := func(run int) {
		w.configure(`
resource "terraform_data" "name" {
  input            = "host.csr"
  triggers_replace = %d
}
resource "tenantzone_certificate" "it" {
  csr    = file(terraform_data.name.output)
  labels = ["api"]
}`, run)
	}
	line := strings.Split(private, "\n")[1]
	late(1)
	out := w.applyFails()
	require.Contains(t, out, "holds a private key")
	require.NotContains(t, out+w.state(), line)

	w.write("host.csr", request+line)
	w.apply(oneAdded)
	require.NotContains(t, w.state(), line)
	serial := w.serialOf("it")
	late(2)
	w.apply("1 added, 0 changed, 1 destroyed")
	require.Equal(t, serial, w.serialOf("it"))
}

func TestAWorkloadKeepsACertificateWithinItsRole(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	login, err := w.site.NewLogin(t.Context(), w.tenant.Name+"-vm", w.site.TenantPolicy, nil)
	require.NoError(t, err)
	role := stack.Fields{"entity_ids": login.EntityID, "names": "api"}
	_, err = w.site.Operator.Write(t.Context(), "tenants/"+w.tenant.Name+"/roles/vm", role)
	require.NoError(t, err)
	w.workspace = newWorkspace(t, w.site, login.Token())
	w.newHostKey()
	w.declare(certificate("it", apiLabel))
	w.apply(oneAdded)
	w.asTenant("self/revoke", stack.Fields{"serial_number": w.serialOf("it")})
	w.apply(oneChanged)
	serial := w.serialOf("it")

	w.declare(certificate("it", `labels = ["www"]`))
	require.Contains(t, w.applyFails(), "outside the roles")
	require.Equal(t, serial, w.serialOf("it"))
	w.destroy()
	w.certsAre("revoked", serial)
}

func TestAClientCertificateAndEachChainComeFromTheCAOfTheirUsage(t *testing.T) {
	t.Parallel()
	w := newWorldWithoutDNS(t, stack.Fields{"allow_client_certs": true})
	clientCA, err := w.site.ClientCeremony(t.Context())
	require.NoError(t, err)
	w.newHostKey()
	w.declare(certificate("it", `usage = "client"`, `labels = ["a", "b"]`), certificate("nameless"))
	out := w.fails("plan")
	require.Contains(t, out, "give one label")
	require.Contains(t, out, "no name is asked for")

	w.declare(certificate("it", `usage = "client"`, `labels = ["Worker"]`), certificate("server", apiLabel), `
data "tenantzone_ca_chain" "servers" {}
data "tenantzone_ca_chain" "clients" { usage = "client" }`)
	w.apply("2 added")
	uri := "spiffe://" + stack.Domain + "/tdemo/worker"
	require.Equal(t, uri, w.verified("it", x509.ExtKeyUsageClientAuth).URIs[0].String())
	require.Equal(t, []any{uri}, w.attributes("tenantzone_certificate.it")["uri_sans"])
	clients := w.attributes("data.tenantzone_ca_chain.clients")
	require.Equal(t, []any{siteca.PEM(clientCA), siteca.PEM(w.site.CA.Site)}, clients["certificates"])
	require.Equal(t, w.attributes("tenantzone_certificate.it")["ca_chain"], clients["pem"])
	require.Equal(t, w.attributes("tenantzone_certificate.server")["ca_chain"], w.attributes("data.tenantzone_ca_chain.servers")["pem"])

	serial := w.serialOf("it")
	w.tofu("state", "rm", "tenantzone_certificate.it")
	w.importAs("tenantzone_certificate.it", serial)
	w.planIsEmpty()
}
