// Package issuers tests the life of the CA from outside: its URLs, its change, its import, and the files that people send.
package issuers

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

// The openssl commands that make a key.
const (
	makeEC  = "genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256"
	makeRSA = "genrsa -traditional"
)

func write(t *testing.T, as *stack.Login, path string, body fields) *stack.Response {
	t.Helper()
	response, err := as.Write(t.Context(), path, body)
	require.NoError(t, err)
	return response
}

// refusal requires that a write gets 400, and returns the message.
func refusal(t *testing.T, as *stack.Login, path string, body fields) string {
	t.Helper()
	_, err := as.Write(t.Context(), path, body)
	require.Equal(t, http.StatusBadRequest, stack.Status(err), "%v", err)
	return err.Error()
}

// openssl runs a command among files, given by name and text, and returns the file that it wrote.
func openssl(t *testing.T, command string, files map[string]string) string {
	t.Helper()
	dir := folder(t, files)
	words := strings.Fields(command)
	tool.OpenSSL(t, dir, append([]string{words[0], "-out", "out"}, words[1:]...)...)
	out, err := os.ReadFile(filepath.Join(dir, "out"))
	require.NoError(t, err)
	return string(out)
}

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, stack.WriteFile(filepath.Join(dir, name), text))
	}
	return dir
}

func csrFor(t *testing.T, key, subject string) string {
	t.Helper()
	return openssl(t, "req -new -key key -subj "+subject, map[string]string{"key": key})
}

func newCSR(t *testing.T) string {
	t.Helper()
	return csrFor(t, openssl(t, makeEC, nil), "/")
}

func newSiteCA(t *testing.T) *siteca.CA {
	t.Helper()
	ca, err := siteca.New(stack.Domain)
	require.NoError(t, err)
	return ca
}

// chainFor returns the chain of an issuing CA whose key is held outside the engine. All have the same subject.
func chainFor(t *testing.T, ca *siteca.CA, key string, edits ...siteca.Edit) string {
	t.Helper()
	cert, err := ca.Sign(csrFor(t, key, "/CN=Held"), edits...)
	require.NoError(t, err)
	return siteca.PEM(cert, ca.Site, ca.Root)
}

func mountURL(s *stack.Site) string { return s.Host.Addr + "/v1/" + s.Mount }

func certificate(t *testing.T, answer *stack.Response) *x509.Certificate {
	t.Helper()
	block, _ := pem.Decode([]byte(answer.Text("certificate")))
	require.NotNil(t, block)
	cert, err := x509.ParseCertificate(block.Bytes)
	require.NoError(t, err)
	return cert
}

func sign(t *testing.T, tenant *stack.Tenant, csr, label string) (leaf *x509.Certificate, serial string) {
	t.Helper()
	answer := write(t, tenant.Login, "sign", fields{"csr": csr, "labels": label})
	return certificate(t, answer), answer.Text("serial_number")
}

type reply struct {
	status      int
	contentType string
	body        []byte
}

// get asks the host, with a token or with none, and returns any answer that it gives.
func get(t *testing.T, s *stack.Site, token, url string) reply {
	t.Helper()
	require.True(t, strings.HasPrefix(url, s.Host.Addr+"/"), "%s is not on the test's host", url)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	if token != "" {
		request.Header.Set("X-Vault-Token", token)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, response.Header.Get("Content-Type"), body}
}

// published is what a client finds at the URLs in a leaf.
type published struct {
	issuer *x509.Certificate
	crl    *x509.RevocationList
}

func follow(t *testing.T, s *stack.Site, leaf *x509.Certificate) published {
	t.Helper()
	fetch := func(urls []string, contentType string) []byte {
		require.Len(t, urls, 1)
		got := get(t, s, "", urls[0])
		require.Equal(t, contentType, got.contentType, "%s", got.body)
		return got.body
	}
	issuer, err := x509.ParseCertificate(fetch(leaf.IssuingCertificateURL, "application/pkix-cert"))
	require.NoError(t, err)
	crl, err := x509.ParseRevocationList(fetch(leaf.CRLDistributionPoints, "application/pkix-crl"))
	require.NoError(t, err)
	require.NoError(t, crl.CheckSignatureFrom(issuer))
	return published{issuer, crl}
}

func encodeCRL(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}))
}

// verdict is what openssl verify -crl_check says of a leaf, given all these issuers and CRLs. Go must find a chain too.
func verdict(t *testing.T, ca *siteca.CA, leaf *x509.Certificate, all ...published) string {
	t.Helper()
	files := map[string]string{"root": siteca.PEM(ca.Root), "chain": siteca.PEM(ca.Site), "leaf": siteca.PEM(leaf)}
	for _, p := range all {
		files["chain"] += siteca.PEM(p.issuer)
		files["crls"] += encodeCRL(p.crl.Raw)
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(files["chain"]))
	_, err := leaf.Verify(x509.VerifyOptions{Roots: ca.Roots(), Intermediates: pool})
	require.NoError(t, err)
	out, _ := tool.TryOpenSSL(t, folder(t, files), strings.Fields("verify -crl_check -CAfile root -untrusted chain -CRLfile crls leaf")...)
	return out
}

// What verdict says.
const (
	valid   = "leaf: OK"
	revoked = "certificate revoked"
)

// requireHidden fails if text holds any 16 characters of a key's PEM body, past the header that all keys share.
func requireHidden(t *testing.T, key, text string) {
	t.Helper()
	body := bare(key)
	require.Greater(t, len(body), 48+16)
	for at := 48; at+16 <= len(body); at++ {
		require.False(t, strings.Contains(text, body[at:at+16]), "a part of the key is in:\n%s", text)
	}
}

// bare returns the base64 of a PEM file alone, on one line.
func bare(text string) string {
	var body strings.Builder
	for line := range strings.Lines(text) {
		if !strings.ContainsAny(line, "-:") {
			body.WriteString(strings.TrimSpace(line))
		}
	}
	return body.String()
}
