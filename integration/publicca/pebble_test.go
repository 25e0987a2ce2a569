package publicca_test

import (
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
)

// pebble is Let's Encrypt's test CA, in this process. The world's file pebble.pem has what its TLS needs.
type pebble struct {
	w         *world
	directory string
	root      *x509.Certificate
	store     *db.MemoryStore
	away      atomic.Bool

	mu  sync.Mutex
	log strings.Builder
}

// pebble starts a CA whose only resolver is dnsServer.
func (w *world) pebble(dnsServer string, needsEAB bool) *pebble {
	p := &pebble{w: w, store: db.NewMemoryStore()}
	logger := log.New(p, "", 0)
	signer := ca.New(logger, p.store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {}})
	front := wfe.New(logger, p.store, va.New(logger, 0, 0, false, dnsServer, p.store), signer, []string{"pebble.test"}, false, needsEAB, 0, 0)
	handler := refuseNonces(front.Handler())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if p.away.Load() {
			response.WriteHeader(http.StatusBadGateway)
			return
		}
		handler.ServeHTTP(response, request)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	w.write("pebble.pem", siteca.PEM(server.Certificate()))
	p.directory, p.root = server.URL+wfe.DirectoryPath, signer.GetRootCert(0).Cert
	return p
}

// refuseNonces answers every fifth signed request with badNonce, which a client must retry. Pebble's own refusals are
// random, and two in a row stop certbot.
func refuseNonces(front http.Handler) http.Handler {
	var posts atomic.Int64
	return http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodPost || posts.Add(1)%5 != 0 {
			front.ServeHTTP(response, request)
			return
		}
		fresh := httptest.NewRecorder()
		front.ServeHTTP(fresh, httptest.NewRequestWithContext(request.Context(), http.MethodHead, "/nonce-plz", http.NoBody))
		response.Header().Set("Replay-Nonce", fresh.Header().Get("Replay-Nonce"))
		response.Header().Set("Content-Type", "application/problem+json")
		response.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(response, `{"type": "urn:ietf:params:acme:error:badNonce", "detail": "try again", "status": 400}`)
	})
}

// ca starts a CA that asks the world's DNS server.
func (w *world) ca() *pebble { return w.pebble(w.server.Addr().String(), false) }

func (p *pebble) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(line)
}

// logged counts a text in Pebble's log.
func (p *pebble) logged(text string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Count(p.log.String(), text)
}

func (p *pebble) issued() int { return p.logged("Issued certificate serial") }

// flags are tenantctl's for this CA.
func (p *pebble) flags() string {
	return " --ca acme --directory " + p.directory + " --directory-ca pebble.pem "
}

// suggest sets the renewal window of a certificate to the hour from start.
func (p *pebble) suggest(leaf *x509.Certificate, start time.Time) {
	window := fmt.Sprintf(`{"suggestedWindow": {"start": %q, "end": %q}}`, start.Format(time.RFC3339), start.Add(time.Hour).Format(time.RFC3339))
	require.NoError(p.w.t, p.store.SetARIResponse(leaf.SerialNumber, window))
}

// reason is the code of a certificate's revocation, or -1.
func (p *pebble) reason(leaf *x509.Certificate) int {
	revoked := p.store.GetRevokedCertificateBySerial(leaf.SerialNumber)
	switch {
	case revoked == nil:
		return -1
	case revoked.Reason == nil:
		return 0
	}
	return int(*revoked.Reason)
}
