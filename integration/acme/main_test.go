// Package acme tests the engine's ACME server through a real host, with real clients.
package acme

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestMain(m *testing.M) { stacktest.Main(m) }

type fields = stack.Fields

// The names that most tests ask for.
const (
	demoZone = "tdemo." + stack.Domain
	www      = "www." + demoZone
	api      = "api." + demoZone
)

// world is a site that can sign, with the tenant tdemo, behind a load balancer that speaks TLS.
type world struct {
	t     *testing.T
	site  *stack.Site
	demo  *stack.Tenant
	front *httptest.Server
	// nodes take the front's requests in turn.
	nodes atomic.Pointer[[]*stack.Host]
	// source, if set, carries the front's requests to the nodes.
	source atomic.Pointer[http.Transport]
}

// RoundTrip is the front's way to a node.
func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	if source := w.source.Load(); source != nil {
		return source.RoundTrip(request)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// newWorld has ACME on.
func newWorld(t *testing.T) *world {
	t.Helper()
	w := worldWithoutACME(t, stacktest.SharedHost(t))
	w.turnOn()
	return w
}

func worldWithoutACME(t *testing.T, h *stack.Host) *world {
	t.Helper()
	w := &world{t: t, site: stacktest.Site(t, h)}
	w.demo = stacktest.Onboard(t, w.site, "tdemo", fields{"index": 1})
	w.balance(h)
	var requests atomic.Int64
	w.front = httptest.NewTLSServer(&httputil.ReverseProxy{Transport: w, Rewrite: func(r *httputil.ProxyRequest) {
		nodes := *w.nodes.Load()
		r.SetURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(nodes[int(requests.Add(1))%len(nodes)].Addr, "http://")})
	}})
	t.Cleanup(w.front.Close)
	w.front.Client().CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return w
}

func (w *world) balance(nodes ...*stack.Host) { w.nodes.Store(&nodes) }

func (w *world) baseURL() string { return w.front.URL + "/v1/" + w.site.Mount }

func (w *world) directoryURL() string { return w.baseURL() + "/acme/directory" }

func (w *world) turnOn() {
	w.t.Helper()
	w.allowHeaders("Replay-Nonce", "Link", "Location", "Retry-After")
	w.configure(fields{"acme": true, "base_url": w.baseURL()})
}

func (w *world) allowHeaders(headers ...string) {
	w.t.Helper()
	w.write(w.site.Host.Root, "sys/mounts/"+w.site.Mount+"/tune", fields{"allowed_response_headers": headers})
}

func (w *world) configure(settings fields) {
	w.t.Helper()
	w.operate("config", settings)
}

func (w *world) operate(path string, body fields) *stack.Response {
	w.t.Helper()
	return w.write(w.site.Operator.Client, path, body)
}

func (w *world) write(c *stack.Client, path string, body fields) *stack.Response {
	w.t.Helper()
	response, err := c.Write(w.t.Context(), path, body)
	require.NoError(w.t, err)
	return response
}

func (w *world) read(c *stack.Client, path string) *stack.Response {
	w.t.Helper()
	response, err := c.Read(w.t.Context(), path)
	require.NoError(w.t, err)
	return response
}

func (w *world) list(c *stack.Client, path string, query ...[2]string) []string {
	w.t.Helper()
	keys, err := c.List(w.t.Context(), path, query...)
	require.NoError(w.t, err)
	return keys
}

// binding is the answer of acme-eab.
type binding struct{ ID, Key, Directory string }

func (w *world) binding(login *stack.Login, body fields) binding {
	w.t.Helper()
	b, err := stack.Decode[binding](w.write(login.Client, "self/acme-eab", body))
	require.NoError(w.t, err)
	require.Equal(w.t, w.directoryURL(), b.Directory)
	return b
}

// workload has the role web of tdemo.
func (w *world) workload(names string) *stack.Login {
	w.t.Helper()
	login, err := w.site.NewLogin(w.t.Context(), "web", w.site.TenantPolicy, nil)
	require.NoError(w.t, err)
	w.operate("tenants/tdemo/roles/web", fields{"entity_ids": login.EntityID, "names": names})
	return login
}

// verified returns the first certificate of a chain, which must lead to the root with no other help.
func (w *world) verified(chain []byte) *x509.Certificate {
	w.t.Helper()
	var der []byte
	for block, rest := pem.Decode(chain); block != nil; block, rest = pem.Decode(rest) {
		der = append(der, block.Bytes...)
	}
	certs, err := x509.ParseCertificates(der)
	require.NoError(w.t, err)
	require.Len(w.t, certs, 3, "the certificate, the engine's CA and the site's")
	between := x509.NewCertPool()
	between.AddCert(certs[1])
	between.AddCert(certs[2])
	_, err = certs[0].Verify(x509.VerifyOptions{Roots: w.site.CA.Roots(), Intermediates: between})
	require.NoError(w.t, err)
	return certs[0]
}

// notRevoked is what reason returns for a certificate that is not on its CRL.
const notRevoked = -1

// reason is a certificate's reason code on the CRL that it names.
func (w *world) reason(cert *x509.Certificate) int {
	w.t.Helper()
	require.Len(w.t, cert.CRLDistributionPoints, 1)
	crl, err := x509.ParseRevocationList(w.send(http.MethodGet, cert.CRLDistributionPoints[0], "").body)
	require.NoError(w.t, err)
	require.Equal(w.t, cert.AuthorityKeyId, crl.AuthorityKeyId)
	for _, entry := range crl.RevokedCertificateEntries {
		if entry.SerialNumber.Cmp(cert.SerialNumber) == 0 {
			return entry.ReasonCode
		}
	}
	return notRevoked
}

// spelled is a serial number as the engine writes it.
func spelled(serial *big.Int) string {
	return strings.ReplaceAll(fmt.Sprintf("% x", serial.Bytes()), " ", ":")
}
