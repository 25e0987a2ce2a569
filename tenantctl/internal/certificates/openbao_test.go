package certificates

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/tenantctl/internal/keypair"
)

// fakeBao is the paths of the engine and of a built-in PKI mount that this package calls. Both sign with one CA.
type fakeBao struct {
	t   *testing.T
	url string
	ca  *x509.Certificate
	key ed25519.PrivateKey

	mu      sync.Mutex
	signed  []*x509.Certificate
	reused  map[string]*x509.Certificate // What the engine returns again, by key and names.
	revoked map[string]string            // The reasons, by serial number.
	// refusals is how many of the next keys the engine refuses as compromised.
	refusals int
	// extraName, if set, goes into each certificate unasked.
	extraName string
}

func newFakeBao(t *testing.T) *fakeBao {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	b := &fakeBao{t: t, key: private, reused: map[string]*x509.Certificate{}, revoked: map[string]string{}}
	ca := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, public, private)
	require.NoError(t, err)
	b.ca, err = x509.ParseCertificate(der)
	require.NoError(t, err)

	mux := http.NewServeMux()
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /v1/tenant-pki/self":                func(w http.ResponseWriter, _ *http.Request) { reply(w, tdemo) },
		"GET /v1/tenant-pki/ca_chain":            b.chain,
		"GET /v1/tenant-pki/issuer/{id}/crl":     b.crl,
		"GET /v1/tenant-pki/self/certs/{serial}": b.entry,
		"GET /v1/pki/ca/pem":                     b.chain,
		"GET /v1/pki/cert/{serial}":              b.entry,
		"POST /v1/tenant-pki/sign":               b.signAsEngine,
		"POST /v1/tenant-pki/self/revoke":        b.revoke,
		"POST /v1/pki/sign/servers":              b.signAsPKI,
		"POST /v1/pki/revoke":                    b.revoke,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { b.locked(func() { handler(w, r) }) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func (b *fakeBao) locked(work func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	work()
}

// writes counts the signatures and the revocations.
func (b *fakeBao) writes() (n int) {
	b.locked(func() { n = len(b.signed) + len(b.revoked) })
	return n
}

func reply[T any](w http.ResponseWriter, data T) {
	_ = json.NewEncoder(w).Encode(map[string]T{"data": data})
}

func (b *fakeBao) chain(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprint(w, keypair.Encode(b.ca))
}

func (b *fakeBao) crl(w http.ResponseWriter, _ *http.Request) {
	list := &x509.RevocationList{Number: big.NewInt(1)}
	for _, leaf := range b.signed {
		if b.revoked[keypair.Serial(leaf.SerialNumber)] != "" {
			entry := x509.RevocationListEntry{SerialNumber: leaf.SerialNumber, RevocationTime: time.Now()}
			list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
		}
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, b.ca, b.key)
	assert.NoError(b.t, err)
	_, _ = w.Write(der)
}

func (b *fakeBao) entry(w http.ResponseWriter, r *http.Request) {
	entry := api.Certificate{Reason: b.revoked[r.PathValue("serial")]}
	if entry.Reason != "" {
		entry.RevocationTime = 1
	}
	reply(w, entry)
}

func (b *fakeBao) revoke(w http.ResponseWriter, r *http.Request) {
	request := api.RevokeRequest{Reason: "unspecified"}
	assert.NoError(b.t, json.NewDecoder(r.Body).Decode(&request))
	if leaf, err := keypair.ParseLeaf(request.Certificate); err == nil {
		request.SerialNumber = keypair.Serial(leaf.SerialNumber)
	}
	b.revoked[request.SerialNumber] = request.Reason
	reply(w, api.Revocation{})
}

func (b *fakeBao) signAsEngine(w http.ResponseWriter, r *http.Request) {
	if b.refusals > 0 {
		b.refusals--
		http.Error(w, fmt.Sprintf(`{"errors": [%q]}`, api.CodeKeyCompromised.Mark("only the code counts")), http.StatusBadRequest)
		return
	}
	request, csr := b.readRequest(r)
	for _, label := range request.Labels {
		csr.DNSNames = append(csr.DNSNames, strings.TrimPrefix(label+"."+request.Zone, "@."))
	}
	id := fmt.Sprintf("%x %v", csr.RawSubjectPublicKeyInfo, csr.DNSNames)
	if b.reused[id] == nil {
		b.reused[id] = b.sign(csr)
	}
	b.replySigned(w, b.reused[id])
}

func (b *fakeBao) signAsPKI(w http.ResponseWriter, r *http.Request) {
	_, csr := b.readRequest(r)
	b.replySigned(w, b.sign(csr))
}

// signRequest is the part of a request that the two mounts take in the same form.
type signRequest struct {
	CSR, Zone string
	Labels    []string
}

func (b *fakeBao) readRequest(r *http.Request) (request signRequest, _ *x509.CertificateRequest) {
	assert.NoError(b.t, json.NewDecoder(r.Body).Decode(&request))
	csr, err := x509.ParseCertificateRequest(pemtext.Blocks(request.CSR)[0].DER)
	assert.NoError(b.t, err)
	return request, csr
}

func (b *fakeBao) sign(csr *x509.CertificateRequest) *x509.Certificate {
	template := &x509.Certificate{
		DNSNames: append(csr.DNSNames, strings.Fields(b.extraName)...), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		NotBefore: time.Now(), NotAfter: time.Now().Add(3 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, b.ca, csr.PublicKey, b.key)
	assert.NoError(b.t, err)
	leaf, err := x509.ParseCertificate(der)
	assert.NoError(b.t, err)
	b.signed = append(b.signed, leaf)
	return leaf
}

func (b *fakeBao) replySigned(w http.ResponseWriter, leaf *x509.Certificate) {
	renewAt := api.UnixTime(leaf.NotAfter.Add(-time.Hour).Unix())
	reply(w, api.Signed{Certificate: keypair.Encode(leaf), CAChain: []string{keypair.Encode(b.ca)}, RenewAt: renewAt})
}
