package openbao

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/api/feed"
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func poll(t *testing.T, c *api.Client) error {
	_, err := c.Feed(t.Context(), "default", feed.Server{}, feed.Query{})
	return err
}

func TestTheCAFileIsTrustedHoweverItWasSavedAndATokenIsRenewed(t *testing.T) {
	requests := make(chan string, 10)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Header.Get("X-Vault-Namespace") + " " + r.URL.Path
		_, _ = io.WriteString(w, `{"auth": {"client_token": "token"}}`)
	}))
	defer server.Close()
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	config := Config{Addresses: server.URL, Namespace: "ns", TokenFile: file(t, "token")}

	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "subject=x\n  " + clean + "end"} {
		config.CACert = file(t, content)
		c, err := New(config, "mount")
		require.NoError(t, err)
		require.NoError(t, poll(t, c.Client))
		require.Len(t, requests, 2)
		assert.Equal(t, "ns /v1/auth/token/renew-self", <-requests)
		assert.Equal(t, "ns /v1/mount/dns/feed/default", <-requests)
	}
	config.CACert = file(t, "not a certificate")
	_, err := New(config, "mount")
	assert.Regexp(t, "^ca_cert: .* holds no certificate", err)
}

func TestASilentNodeIsLeftEarlyOnlyIfThereIsAnother(t *testing.T) {
	assert.Zero(t, Config{Addresses: "https://a"}.forAPI("mount").NodeTimeout)
	assert.Equal(t, nodeTimeout, Config{Addresses: "https://a https://b"}.forAPI("mount").NodeTimeout)
}

func TestAReloadKeepsTheTokenUnlessTheLoginChanges(t *testing.T) {
	var logins atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/auth/machines/login" {
			logins.Add(1)
		}
		_, _ = io.WriteString(w, `{"auth": {"client_token": "token"}}`)
	}))
	defer server.Close()
	config := Config{Addresses: server.URL, AppRoleMount: "machines", RoleIDFile: file(t, "role"), SecretIDFile: file(t, "secret")}
	active, err := New(config, "mount")
	require.NoError(t, err)
	require.NoError(t, poll(t, active.Client))
	reload := func(mount string) {
		next, err := New(config, mount)
		require.NoError(t, err)
		next.Inherit(active)
		active = next
		require.NoError(t, poll(t, active.Client))
	}

	reload("another-mount")
	assert.EqualValues(t, 1, logins.Load())
	config.Namespace = "another"
	reload("mount")
	assert.EqualValues(t, 2, logins.Load())
}
