package httpapi_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/siteca"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// connect opens a connection to the HTTP API, and sends text.
func (s site) connect(t *testing.T, text string) net.Conn {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.server.Config.HTTP.V4().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, text)
	require.NoError(t, err)
	return conn
}

// head is a request's line and headers.
func (c client) head(method, path string, bodySize int) string {
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: test\r\nX-API-Key: %s\r\nContent-Length: %d\r\n\r\n", method, path, c.apiKey, bodySize)
}

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

// selfSigned returns a certificate for 127.0.0.1 and its key as Windows saves them, and a transport that trusts only that.
func selfSigned(t *testing.T) (certPEM, keyPEM string, trusting *http.Transport) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(cert)
	saved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	return saved(siteca.PEM(cert)), saved(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
		&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
}

func TestTheListenerLastsThroughReloadsAndRenewals(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tenant, c := s.onboard(t, "tone", nil)
	dir := t.TempDir()
	certFile, keyFile := filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")

	body := patchOf(replace("www."+tenant.Zone, "A", "192.0.2.1"))
	underWay := s.connect(t, c.head("PATCH", zones+"/"+tenant.Zone, len(body)))
	require.NoError(t, s.server.Reload(t.Context()))
	s.server.Config.Plugin = []string{"http_tls " + certFile + " " + keyFile}
	require.ErrorContains(t, s.server.Reload(t.Context()), "cert.pem: no such file")
	_, err := io.WriteString(underWay, body)
	require.NoError(t, err)
	assert.Equal(t, http.StatusNoContent, statusOn(t, underWay))

	certPEM, keyPEM, trusting := selfSigned(t)
	require.NoError(t, errors.Join(stack.WriteFile(certFile, certPEM), stack.WriteFile(keyFile, keyPEM)))
	require.NoError(t, s.server.Reload(t.Context()))
	_, err = underWay.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF, "a plain connection ends when TLS begins")
	c.url, c.transport = strings.Replace(c.url, "http", "https", 1), trusting
	c.want(http.StatusOK, "GET", zones, "")

	certPEM, keyPEM, trusting = selfSigned(t)
	require.NoError(t, stack.WriteFile(certFile, certPEM))
	stacktest.Eventually(t, "a warning of the half-done renewal", func() error {
		c.want(http.StatusOK, "GET", zones, "")
		if !strings.Contains(s.server.Process.Log(), "the earlier certificate stays in use") {
			return errors.New("the log has none")
		}
		return nil
	})
	require.NoError(t, stack.WriteFile(keyFile, keyPEM))
	c.transport = trusting
	c.await(http.StatusOK, "GET", zones, "")

	before := c
	s.server.Config.HTTP = stacktest.Port(t)
	require.NoError(t, s.server.Reload(t.Context()))
	c.url = strings.Replace(s.server.HTTPURL(), "http", "https", 1)
	c.want(http.StatusOK, "GET", zones, "")
	_, _, err = before.try("GET", zones, nil)
	require.ErrorContains(t, err, "connection refused")
}

func TestLargeAndSlowRequestsHaveLimits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	tenant, c := s.onboard(t, "tone", nil)
	other, neighbour := s.onboard(t, "ttwo", nil)
	z := tenant.Zone
	path := zones + "/" + z
	hosts := func(zone string, count int) (sets []string) {
		for i := range count {
			sets = append(sets, replace(fmt.Sprintf("host%d.%s", i, zone), "A", "192.0.2.1"))
		}
		return sets
	}

	assert.Equal(t, http.StatusRequestEntityTooLarge, statusOn(t, s.connect(t, c.head("PATCH", path, 1<<20+1))))
	status, _, err := c.try("PATCH", path, io.MultiReader(strings.NewReader(strings.Repeat(" ", 1<<20+1)))) // with no stated length
	require.NoError(t, err)
	assert.Equal(t, http.StatusRequestEntityTooLarge, status)
	assert.Equal(t, http.StatusRequestHeaderFieldsTooLarge, statusOn(t, s.connect(t, c.head("GET", "/"+strings.Repeat("a", 16<<10), 0))))
	assert.Contains(t, c.patch(http.StatusUnprocessableEntity, z, hosts(z, 2001)...), "may have 4000")
	c.patch(http.StatusNoContent, z, hosts(z, 2000)...)
	assert.Len(t, c.records(z), 2001)

	// Large bodies that stall use up their own tenant's places for large requests, and nothing else.
	for range 8 {
		s.connect(t, c.head("PATCH", path, 1<<20)+strings.Repeat(" ", 65<<10))
	}
	stacktest.Eventually(t, "the tenant's places to be taken", func() error {
		status, answer := c.call("GET", path, "")
		if status == http.StatusTooManyRequests {
			return nil
		}
		s.connect(t, c.head("PATCH", path, 1<<20)+strings.Repeat(" ", 65<<10)) // The read may have taken the place of one.
		return fmt.Errorf("%d: %.100s", status, answer)
	})
	c.patch(http.StatusNoContent, z, hosts(z, 1)...)
	assert.Len(t, c.records(z+"?rrset_name=host0."+z), 1)
	neighbour.patch(http.StatusNoContent, other.Zone, hosts(other.Zone, 1000)...)

	// These stall in their bodies, for which there is more time than opening them all takes.
	for range 1024 {
		s.connect(t, c.head("PATCH", path, 10))
	}
	s.client(t, other.Key).want(http.StatusOK, "GET", zones, "")
	shed, err := s.server.Metric(t.Context(), "coredns_tenantzone_shed_total", stack.Labels{"what": "http_connection"})
	require.NoError(t, err)
	assert.Positive(t, shed)

	_, err = io.ReadAll(s.connect(t, "GET /api HTTP/1.1\r\nHost:"))
	require.NoError(t, err, "the server closes a connection whose headers do not end")
}
