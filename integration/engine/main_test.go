// Package engine tests the secrets engine from outside: through a real host, with tokens under the policies of deploy/.
package engine

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

const zone = "tdemo." + stack.Domain

// signingSite is a site that can sign, with the tenant tdemo.
func signingSite(t *testing.T) (*stack.Site, *stack.Tenant) {
	t.Helper()
	s := stacktest.Site(t, stacktest.SharedHost(t))
	return s, stacktest.Onboard(t, s, "tdemo", fields{"index": 1})
}

func write(t *testing.T, login *stack.Login, path string, body fields) *stack.Response {
	t.Helper()
	response, err := login.Write(t.Context(), path, body)
	require.NoError(t, err)
	return response
}

func read(t *testing.T, login *stack.Login, path string, query ...[2]string) *stack.Response {
	t.Helper()
	response, err := login.Read(t.Context(), path, query...)
	require.NoError(t, err)
	return response
}

// refused requires that a write gets 400, with a message that holds cause.
func refused(t *testing.T, login *stack.Login, path string, body fields, cause string) {
	t.Helper()
	_, err := login.Write(t.Context(), path, body)
	require.ErrorContains(t, err, cause)
	require.Equal(t, http.StatusBadRequest, stack.Status(err), "%v", err)
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func encode(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func csrFrom(t require.TestingT, key crypto.Signer, template *x509.CertificateRequest) string {
	der, err := x509.CreateCertificateRequest(rand.Reader, template, key)
	require.NoError(t, err)
	return encode("CERTIFICATE REQUEST", der)
}

// newCSR is a request for a new P-256 key, with an empty subject.
func newCSR(t *testing.T) string {
	t.Helper()
	return csrFrom(t, newKey(t), &x509.CertificateRequest{})
}

func decode(t require.TestingT, text string) []byte {
	block, _ := pem.Decode([]byte(text))
	require.NotNil(t, block, "not PEM: %q", text)
	return block.Bytes
}

// signed is the answer of sign.
type signed struct {
	Certificate string   `json:"certificate"`
	IssuingCA   string   `json:"issuing_ca"`
	Chain       []string `json:"ca_chain"`
	Serial      string   `json:"serial_number"`
	Expiration  int64    `json:"expiration"`
	NotBefore   int64    `json:"not_before"`
	RenewAt     int64    `json:"renew_at"`
	Names       []string `json:"names"`
	IPSANs      []string `json:"ip_sans"`
	Reused      bool     `json:"reused"`

	leaf     *x509.Certificate
	warnings []string
}

func parseSigned(t require.TestingT, response *stack.Response) signed {
	answer, err := stack.Decode[signed](response)
	require.NoError(t, err)
	answer.warnings = response.Warnings
	answer.leaf, err = x509.ParseCertificate(decode(t, answer.Certificate))
	require.NoError(t, err)
	return answer
}

func sign(t *testing.T, tenant *stack.Tenant, body fields) signed {
	t.Helper()
	return parseSigned(t, write(t, tenant.Login, "sign", body))
}

// verify checks a certificate as a TLS client does that trusts only the root.
func (s signed) verify(roots *x509.CertPool, name string) error {
	intermediates := x509.NewCertPool()
	for _, text := range s.Chain {
		intermediates.AppendCertsFromPEM([]byte(text))
	}
	_, err := s.leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates, DNSName: name})
	return err
}
