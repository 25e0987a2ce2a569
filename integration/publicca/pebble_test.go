package publicca_test

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/letsencrypt/pebble/v2/db"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/pebbleca"
	"github.com/tenantzone/tenantzone/integration/internal/siteca"
)

// pebble is Let's Encrypt's test CA, in this process. The world's file pebble.pem has what its TLS needs.
type pebble struct {
	w         *world
	directory string
	root      *x509.Certificate
	store     *db.MemoryStore
	away      atomic.Bool
	// quirk, if set, comes between the client and Pebble.
	quirk atomic.Pointer[quirk]

	mu  sync.Mutex
	log strings.Builder
}

// pebble starts a CA whose only resolver is dnsServer.
func (w *world) pebble(dnsServer string, needsEAB bool) *pebble {
	p := &pebble{w: w}
	ca := pebbleca.New(log.New(p, "", 0), dnsServer, needsEAB)
	p.store = ca.Store
	handler := refuseNonces(ca.Handler)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if p.away.Load() {
			response.WriteHeader(http.StatusBadGateway)
			return
		}
		if quirk := p.quirk.Load(); quirk != nil {
			(*quirk)(response, request, handler)
			return
		}
		// Without Pebble's Retry-After of six hours, each run asks for renewal information.
		handler.ServeHTTP(retryAfter{response, ""}, request)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	w.t.Cleanup(server.Close)
	w.write("pebble.pem", siteca.PEM(server.Certificate()))
	p.directory, p.root = server.URL+pebbleca.DirectoryPath, ca.Root
	return p
}

// quirk serves a request as another CA would. It may pass the request on to Pebble.
type quirk func(response http.ResponseWriter, request *http.Request, pebble http.Handler)

func (p *pebble) behave(q quirk) { p.quirk.Store(&q) }

// retryAfter sets that header of a reply, or with no value removes it.
type retryAfter struct {
	http.ResponseWriter
	value string
}

func (r retryAfter) setHeader() {
	r.Header().Del("Retry-After")
	if r.value != "" {
		r.Header().Set("Retry-After", r.value)
	}
}

func (r retryAfter) WriteHeader(status int) {
	r.setHeader()
	r.ResponseWriter.WriteHeader(status)
}

func (r retryAfter) Write(body []byte) (int, error) {
	r.setHeader()
	return r.ResponseWriter.Write(body)
}

func writeProblem(response http.ResponseWriter, status int, kind, detail string) {
	response.Header().Set("Content-Type", "application/problem+json")
	response.WriteHeader(status)
	_, _ = fmt.Fprintf(response, `{"type": "urn:ietf:params:acme:error:%s", "detail": %q, "status": %d}`, kind, detail, status)
}

// signed is what a quirk sees of a signed request.
type signed struct {
	Algorithm string `json:"alg"`
	KeyID     string `json:"kid"`
	payload   []byte
}

// peek leaves the request's body to be read again. It returns zero for a request that is not signed.
func peek(request *http.Request) (s signed) {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	var envelope struct{ Protected, Payload string }
	_ = json.Unmarshal(body, &envelope)
	protected, _ := base64.RawURLEncoding.DecodeString(envelope.Protected)
	_ = json.Unmarshal(protected, &s)
	s.payload, _ = base64.RawURLEncoding.DecodeString(envelope.Payload)
	return s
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
		writeProblem(response, http.StatusBadRequest, "badNonce", "try again")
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
	window := fmt.Sprintf(`{"suggestedWindow": {"start": %q, "end": %q}}`, start.Format(time.RFC3339),
		start.Add(time.Hour).Format(time.RFC3339))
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
