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
)

func file(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestTheCAFileIsTrustedHoweverItWasSavedAndTLSIsNeverLeft(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/standby" {
			http.Redirect(w, r, "http://"+r.Host, http.StatusTemporaryRedirect)
			return
		}
		_, _ = io.WriteString(w, `{"data": "`+r.Header.Get("X-Vault-Namespace")+`"}`)
	}))
	defer server.Close()
	clean := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	config := Config{Addresses: server.URL, Namespace: "ns", TokenFile: file(t, "token")}

	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), "subject=x\n  " + clean + "end"} {
		config.CACert = file(t, content)
		c, err := New(config)
		require.NoError(t, err)
		got, err := Read[string](t.Context(), c, "path", nil)
		require.NoError(t, err)
		assert.Equal(t, "ns", got)
		_, err = Read[string](t.Context(), c, "standby", nil)
		require.ErrorContains(t, err, "from https to http")
	}
	config.CACert = file(t, "not a certificate")
	_, err := New(config)
	assert.ErrorContains(t, err, "holds no certificate")
}

func TestLoginsThatCannotHelpAreNotRepeated(t *testing.T) {
	for why, status := range map[string]int{"wrong secret ID": http.StatusBadRequest, "wrong policy": http.StatusOK} {
		var logins atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v1/auth/approle/login" {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			logins.Add(1)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, `{"auth": {"client_token": "token"}}`)
		}))
		t.Cleanup(server.Close)
		config := Config{Addresses: server.URL, AppRoleMount: "approle", RoleIDFile: file(t, "role"), SecretIDFile: file(t, "one")}
		c, err := New(config)
		require.NoError(t, err)
		read := func() {
			_, err := Read[string](t.Context(), c, "path", nil)
			require.Error(t, err)
		}
		read()
		read()
		assert.EqualValues(t, 1, logins.Load(), why)

		require.NoError(t, os.WriteFile(config.SecretIDFile, []byte("two"), 0o600))
		read()
		assert.EqualValues(t, 2, logins.Load(), "a new secret ID is tried at once")
	}
}
