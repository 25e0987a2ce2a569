// Package clientcerts tests client certificates, and the CA that signs them, through a real host.
package clientcerts

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

const (
	generate  = "intermediate/generate/internal"
	setSigned = "intermediate/set-signed"
	importCA  = "config/ca"

	workerName = "worker.tdemo." + stack.Domain
	workerURI  = "spiffe://" + stack.Domain + "/tdemo/worker"
)

// world is a site with the tenant tdemo, which may have client certificates.
type world struct {
	*stack.Site
	t      *testing.T
	tenant *stack.Login
	// anyone has no token.
	anyone *api.Client
}

func newWorldWithoutClientCA(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, Site: stacktest.Site(t, stacktest.SharedHost(t))}
	w.tenant = stacktest.Onboard(t, w.Site, "tdemo", fields{"index": 1, "allow_client_certs": true}).Login
	var err error
	w.anyone, err = api.New(api.Config{Addresses: []string{w.Host.Addr}, Mount: w.Mount})
	require.NoError(t, err)
	return w
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := newWorldWithoutClientCA(t)
	_, err := w.ClientCeremony(t.Context())
	require.NoError(t, err)
	return w
}

func (w *world) write(login *stack.Login, path string, body fields) *stack.Response {
	w.t.Helper()
	response, err := login.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	return response
}

func (w *world) refused(login *stack.Login, path string, body fields, cause string) {
	w.t.Helper()
	_, err := login.Write(w.t.Context(), path, body)
	require.ErrorContains(w.t, err, cause)
	require.Less(w.t, stack.Status(err), http.StatusInternalServerError, "%v", err)
}

func read[T any](w *world, login *stack.Login, path string, query ...[2]string) T {
	w.t.Helper()
	response, err := login.Read(w.t.Context(), path, query...)
	require.NoError(w.t, err)
	value, err := stack.Decode[T](response)
	require.NoError(w.t, err)
	return value
}

func (w *world) sign(login *stack.Login, usage api.Usage, label, csr string) api.Signed {
	w.t.Helper()
	signed, err := stack.Decode[api.Signed](w.write(login, "sign", fields{"usage": usage, "labels": label, "csr": csr}))
	require.NoError(w.t, err)
	return signed
}

func (w *world) client(label string) api.Signed {
	w.t.Helper()
	return w.sign(w.tenant, api.UsageClient, label, w.csr())
}

func (w *world) status(signed api.Signed) api.Certificate {
	w.t.Helper()
	return read[api.Certificate](w, w.tenant, "self/certs/"+signed.SerialNumber)
}

func (w *world) key() crypto.Signer {
	w.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	return key
}

func (w *world) csr() string { return w.csrFor(w.key(), x509.CertificateRequest{}) }

func (w *world) csrFor(key crypto.Signer, request x509.CertificateRequest) string {
	w.t.Helper()
	der, err := x509.CreateCertificateRequest(rand.Reader, &request, key)
	require.NoError(w.t, err)
	return encode("CERTIFICATE REQUEST", der)
}

func encode(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func (w *world) parse(text string) *x509.Certificate {
	w.t.Helper()
	block, _ := pem.Decode([]byte(text))
	require.NotNil(w.t, block)
	cert, err := x509.ParseCertificate(block.Bytes)
	require.NoError(w.t, err)
	return cert
}

// crl returns in PEM, as anyone gets it, the CRL of the CA that signs for a usage.
func (w *world) crl(usage api.Usage) string {
	w.t.Helper()
	der, err := w.anyone.CA().For(usage).CRL(w.t.Context(), "")
	require.NoError(w.t, err)
	return encode("X509 CRL", der)
}

// openssl runs it among some files, and returns what it says.
func (w *world) openssl(files map[string]string, args ...string) string {
	w.t.Helper()
	dir := w.t.TempDir()
	for name, text := range files {
		require.NoError(w.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	command := exec.CommandContext(w.t.Context(), stacktest.Tool(w.t, "openssl", "openssl"), args...)
	command.Dir = dir
	said, _ := command.CombinedOutput()
	return string(said)
}

// verify returns what OpenSSL says of a certificate for a purpose. It trusts the root, and has the chain and CRL of the
// certificate's own usage.
func (w *world) verify(signed api.Signed, purpose string) string {
	w.t.Helper()
	chain, err := w.anyone.CA().For(signed.Usage).Chain(w.t.Context())
	require.NoError(w.t, err)
	files := map[string]string{"leaf": signed.Certificate, "root": siteca.PEM(w.CA.Root), "chain": chain, "crl": w.crl(signed.Usage)}
	return w.openssl(files, "verify", "-purpose", purpose, "-crl_check", "-CRLfile", "crl",
		"-CAfile", "root", "-untrusted", "chain", "leaf")
}

const (
	accepted = "leaf: OK"
	revoked  = "certificate revoked"
	unfit    = "certificate purpose"
)
