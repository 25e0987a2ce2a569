package ctl_test

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// certMachine runs tenantctl cert in a directory of its own.
type certMachine struct {
	*world
	dir, binary string
	env         []string
}

func newCertMachine(t *testing.T) *certMachine {
	m := &certMachine{world: newWorld(t), dir: t.TempDir(), binary: stacktest.Built(t, stack.CLIBinary)}
	m.env = m.environment(m.dir)
	return m
}

func (m *certMachine) request(args ...string) (string, error) {
	cmd := exec.CommandContext(m.t.Context(), m.binary, append([]string{"cert", "request", "api", "--install", "tls"}, args...)...)
	cmd.Dir, cmd.Env = m.dir, m.env
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (m *certMachine) mustRequest(args ...string) string {
	m.t.Helper()
	output, err := m.request(args...)
	require.NoError(m.t, err, output)
	return output
}

func (m *certMachine) load() (tls.Certificate, error) {
	return tls.LoadX509KeyPair(filepath.Join(m.dir, "tls/fullchain.pem"), filepath.Join(m.dir, "tls/key.pem"))
}

func (m *certMachine) issued() []string {
	serials, err := m.demo.List(m.t.Context(), "self/certs")
	require.NoError(m.t, err)
	return serials
}

// spoiler returns the address of a proxy that checks requests to sign for a key, and passes their answers through spoil.
func (m *certMachine) spoiler(spoil func(*http.Response) error) string {
	target, err := url.Parse(m.site.Host.Addr)
	require.NoError(m.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(r *http.Response) error {
		if strings.HasSuffix(r.Request.URL.Path, "/sign") {
			return spoil(r)
		}
		return nil
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NotContains(m.t, string(body), "PRIVATE KEY")
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	m.t.Cleanup(server.Close)
	return server.URL
}

func TestCertRequestAfterALostAnswerGetsTheSameCertificate(t *testing.T) {
	t.Parallel()
	m := newCertMachine(t)
	lossy := m.spoiler(func(r *http.Response) error {
		r.StatusCode = http.StatusBadGateway
		return nil
	})
	for round, flags := range [][]string{nil, {"--new-key"}} {
		output, err := m.request(append(flags, "--addr", lossy, "--timeout", "1ms")...)
		require.Error(t, err, output)
		require.Len(t, m.issued(), round+1)
		m.mustRequest(flags...)
		require.Len(t, m.issued(), round+1)
	}
}

func TestCertThatIsNotTheOneAskedForIsNotInstalled(t *testing.T) {
	t.Parallel()
	m := newCertMachine(t)
	m.mustRequest()
	before, err := m.load()
	require.NoError(t, err)
	chain, err := os.ReadFile(filepath.Join(m.dir, "tls/fullchain.pem"))
	require.NoError(t, err)
	stale, err := json.Marshal(map[string]stack.Fields{"data": {"certificate": string(chain)}})
	require.NoError(t, err)
	replaying := m.spoiler(func(r *http.Response) error {
		r.Header.Del("Content-Length")
		r.Header.Del("Content-Encoding")
		original := r.Body
		r.Body = io.NopCloser(bytes.NewReader(stale))
		return original.Close()
	})
	for flag, cause := range map[string]string{"--new-key": "for another key", "--san=www": "is for [api."} {
		output, err := m.request(flag, "--addr", replaying)
		require.Error(t, err)
		require.Contains(t, output, cause)
		after, err := m.load()
		require.NoError(t, err)
		require.Equal(t, before.Certificate, after.Certificate)
	}
}

func TestCertRequestsAtOnceMakeOneCertificateAndOneReload(t *testing.T) {
	t.Parallel()
	m := newCertMachine(t)
	reloads := filepath.Join(m.dir, "reloads")
	var runs sync.WaitGroup
	for range 4 {
		runs.Go(func() {
			output, err := m.request("--exec", "echo x >>"+stack.ShellQuote(reloads))
			assert.NoError(t, err, output)
		})
	}
	runs.Wait()
	require.Len(t, m.issued(), 1)
	said, err := os.ReadFile(reloads)
	require.NoError(t, err)
	require.Equal(t, "x\n", string(said))
}

func TestCertReaderThatOpensTwoFilesAlwaysGetsAPairThroughNewNamesAndANewCA(t *testing.T) {
	t.Parallel()
	m := newCertMachine(t)
	m.mustRequest()
	var (
		reader sync.WaitGroup
		done   atomic.Bool
	)
	reader.Go(func() {
		for !done.Load() {
			if _, err := m.load(); !assert.NoError(t, err) {
				return
			}
		}
	})
	defer reader.Wait()
	defer done.Store(true)

	for _, name := range []string{"a", "b", "c"} {
		require.Contains(t, m.mustRequest("--san", name), "installed")
	}
	require.NoError(t, m.site.Ceremony(t.Context()))
	require.Contains(t, m.mustRequest("--san", "c", "--dry-run"), "would change")
	require.Contains(t, m.mustRequest("--san", "c"), "renewed")
	pair, err := m.load()
	require.NoError(t, err)
	require.Equal(t, m.site.Issuer.Raw, pair.Certificate[1])
}
