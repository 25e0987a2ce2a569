// Package certs tests the life of certificates through a real host: inventory, revocation, CRLs and metrics.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

func newSite(t *testing.T) (*stack.Site, *stack.Tenant) {
	t.Helper()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	return s, stacktest.Onboard(t, s, "tdemo", fields{"index": 1})
}

// cert is the answer of sign, and what the inventory says of a certificate.
type cert struct {
	PEM        string   `json:"certificate"`
	Serial     string   `json:"serial_number"`
	Names      []string `json:"names"`
	Expiration int64    `json:"expiration"`
	State      string   `json:"state"`
	Reason     string   `json:"reason"`
	RevokedAt  int64    `json:"revocation_time"`
	ReplacedBy string   `json:"replaced_by"`
}

func write(t *testing.T, login *stack.Login, path string, body fields) *stack.Response {
	t.Helper()
	response, err := login.Write(t.Context(), path, body)
	require.NoError(t, err)
	return response
}

func read[T any](t *testing.T, login *stack.Login, path string, query ...[2]string) T {
	t.Helper()
	response, err := login.Read(t.Context(), path, query...)
	require.NoError(t, err)
	value, err := stack.Decode[T](response)
	require.NoError(t, err)
	return value
}

func encode(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func newKey(t *testing.T) (key *ecdsa.PrivateKey, csr string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	require.NoError(t, err)
	return key, encode("CERTIFICATE REQUEST", der)
}

// sign makes a new key unless the body has a CSR.
func sign(t *testing.T, login *stack.Login, body fields) cert {
	t.Helper()
	if body["csr"] == nil {
		_, body["csr"] = newKey(t)
	}
	signed, err := stack.Decode[cert](write(t, login, "sign", body))
	require.NoError(t, err)
	return signed
}

// fetch gets a file with no token.
func fetch(t *testing.T, s *stack.Site, path string) []byte {
	t.Helper()
	anonymous, err := s.Client("")
	require.NoError(t, err)
	body, err := anonymous.File(t.Context(), path)
	require.NoError(t, err)
	return body
}

func fetchCRL(t *testing.T, s *stack.Site, path string) *x509.RevocationList {
	t.Helper()
	crl, err := x509.ParseRevocationList(fetch(t, s, path))
	require.NoError(t, err)
	return crl
}

// reasons returns a CRL's reason codes by serial number.
func reasons(crl *x509.RevocationList) map[string]int {
	codes := map[string]int{}
	for _, entry := range crl.RevokedCertificateEntries {
		codes[strings.ReplaceAll(fmt.Sprintf("% x", entry.SerialNumber.Bytes()), " ", ":")] = entry.ReasonCode
	}
	return codes
}

// verify returns what openssl says of a certificate and the present CRL, with only the root trusted.
func verify(t *testing.T, s *stack.Site, leaf cert) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"leaf.pem": leaf.PEM, "root.pem": siteca.PEM(s.CA.Root), "chain.pem": string(fetch(t, s, "ca_chain")),
		"crl.pem": string(fetch(t, s, "crl/pem")),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	command := exec.CommandContext(t.Context(), stacktest.Tool(t, "openssl", "openssl"),
		"verify", "-crl_check", "-CRLfile", "crl.pem", "-CAfile", "root.pem", "-untrusted", "chain.pem", "leaf.pem")
	command.Dir = dir
	said, _ := command.CombinedOutput()
	return string(said)
}

const (
	opensslAccepts = "leaf.pem: OK"
	opensslRevoked = "error 23 at 0 depth lookup: certificate revoked"
)
