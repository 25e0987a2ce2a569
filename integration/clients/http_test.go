package clients_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

const guideURL = "https://ns1.example.net:8443"

// httpWorld is a world whose server has the HTTP API, with TLS.
type httpWorld struct {
	*world
	url string
	web *http.Client
	// env has a shell's programs trust the server, and gives it bao and tenantctl as the tenant.
	env []string
}

func newHTTPWorld(t *testing.T, tenant stack.Fields) *httpWorld {
	t.Helper()
	w := &httpWorld{world: &world{t: t, site: stacktest.SiteWithoutCA(t, stacktest.SharedHost(t)), dir: t.TempDir()}}
	w.tenant = stacktest.Onboard(t, w.site, "tdemo", tenant)
	certFile, keyFile := tool.LoopbackCertificate(t, w.dir)
	port := stacktest.Port(t)
	w.server = stacktest.CoreDNS(t, w.site, stack.CoreDNSConfig{HTTP: port, Plugin: []string{"http_tls " + certFile + " " + keyFile}})
	w.url = "https://" + port.V4().String()

	certificate, err := os.ReadFile(certFile)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(certificate))
	w.web = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}, Timeout: patience}
	t.Cleanup(w.web.CloseIdleConnections)

	bin := filepath.Join(w.dir, "bin")
	require.NoError(t, w.site.Host.WriteCLI(bin))
	require.NoError(t, os.Symlink(stacktest.Built(t, stack.CLIBinary), filepath.Join(bin, "tenantctl")))
	w.env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "SSL_CERT_FILE=" + certFile, "CURL_CA_BUNDLE=" + certFile, stack.NoResolver,
		"BAO_ADDR=" + w.site.Host.Addr, "BAO_TOKEN=" + w.tenant.Token(), "TENANTCTL_MOUNT=" + w.site.Mount,
		"TENANTCTL_CONFIG=" + os.DevNull,
	}
	return w
}

// recipes returns the code blocks under a heading of the guide, aimed at this world.
func (w *httpWorld) recipes(heading string) []string {
	w.t.Helper()
	blocks := stacktest.Recipes(w.t, "guides/clients.md", "## "+heading, "")
	for i, block := range blocks {
		blocks[i] = strings.NewReplacer(guideURL, w.url, "tenant-pki/", w.site.Mount+"/").Replace(block)
		require.NotContains(w.t, strings.ReplaceAll(blocks[i], w.url, ""), "://", "a client would not be talking to this test's server")
	}
	return blocks
}

func (w *httpWorld) shell(script string) string {
	w.t.Helper()
	return w.run(w.env, "/bin/sh", "-ec", script)
}

func (w *httpWorld) read(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(filepath.Join(w.dir, name))
	require.NoError(w.t, err)
	return string(text)
}

// responseHead is a response whose body has been read.
type responseHead struct {
	StatusCode int
	Header     http.Header
}

func (w *httpWorld) send(request *http.Request) (responseHead, string) {
	w.t.Helper()
	response, err := w.web.Do(request)
	require.NoError(w.t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	require.NoError(w.t, response.Body.Close())
	return responseHead{response.StatusCode, response.Header}, string(body)
}

// object is JSON that a client builds with no schema.
type object = map[string]any

// powerDNSClient makes requests below one URL of PowerDNS's API.
type powerDNSClient struct {
	w                     *httpWorld
	url, key, contentType string
}

// try sends body unless it is nil, and returns the status and the answer.
func (c powerDNSClient) try(method, path string, body object) (int, string) {
	t := c.w.t
	t.Helper()
	var encoded bytes.Buffer
	if body != nil {
		require.NoError(t, json.NewEncoder(&encoded).Encode(body))
	}
	require.True(t, strings.HasPrefix(c.url, c.w.url+"/"), c.url)
	request, err := http.NewRequestWithContext(t.Context(), method, c.url+path, &encoded)
	require.NoError(t, err)
	request.Header.Set("X-API-Key", c.key)
	request.Header.Set("Content-Type", c.contentType)
	response, answer := c.w.send(request)
	return response.StatusCode, answer
}

func (c powerDNSClient) get(path string, into any) {
	c.w.t.Helper()
	status, answer := c.try(http.MethodGet, path, nil)
	require.Equal(c.w.t, http.StatusOK, status, "%s: %s", path, answer)
	require.NoError(c.w.t, json.Unmarshal([]byte(answer), into), answer)
}

func (c powerDNSClient) patch(path string, body object) {
	c.w.t.Helper()
	status, answer := c.try(http.MethodPatch, path, body)
	require.Equal(c.w.t, http.StatusNoContent, status, "%s: %s", path, answer)
}
