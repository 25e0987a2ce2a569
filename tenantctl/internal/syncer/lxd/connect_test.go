package lxd

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/internal/fault"
)

func save(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestOneSocketIsFoundOrNoneIsGuessed(t *testing.T) {
	one, other, absent := save(t, ""), save(t, ""), filepath.Join(t.TempDir(), "absent")
	link := one + ".link"
	require.NoError(t, os.Symlink(one, link))
	type env = map[string]string
	for _, c := range []struct {
		env   env
		usual []string
		want  string
		kind  fault.Kind
	}{
		{env: env{"LXD_DIR": "/d"}, usual: []string{one}, want: "/d/unix.socket"},
		{env: env{"LXD_DIR": "/d", "LXD_SOCKET": "/s"}, want: "/s"},
		{env: env{"INCUS_DIR": "/i"}, want: "/i/unix.socket"},
		{env: env{"INCUS_SOCKET": "/d/unix.socket", "LXD_DIR": "/d"}, want: "/d/unix.socket"},
		{env: env{"INCUS_SOCKET": "/s", "LXD_DIR": "/d"}, kind: fault.KindUsage},
		{usual: []string{absent, one, link}, want: one},
		{usual: []string{one, other}, kind: fault.KindUsage},
		{usual: []string{absent}, kind: fault.KindUnavailable},
	} {
		got, err := findSocket(func(name string) string { return c.env[name] }, c.usual)
		require.Equal(t, c.kind, fault.KindOf(err), c)
		require.Equal(t, c.want, got)
	}
}

func TestPEMFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"type":"sync","metadata":"hello"}`)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	both := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	for _, text := range []string{
		both, "\ufeff" + strings.ReplaceAll(both, "\n", "\r\n"),
		"certificate: |\n  " + strings.ReplaceAll(both, "\n", "\n\n  ") + "more text",
	} {
		path := save(t, text)
		client, err := Remote(server.URL+"/", Files{ClientCert: path, ClientKey: path, ServerCert: path})
		require.NoError(t, err)
		got, err := get[string](t.Context(), client, "", nil)
		require.NoError(t, err)
		require.Equal(t, "hello", got)
	}

	good, bad := save(t, both), save(t, "no PEM")
	for cause, files := range map[string]Files{
		"needs --client-cert":   {ClientCert: good},
		"its unencrypted key":   {ClientCert: good, ClientKey: bad},
		"no certificate in PEM": {ClientCert: good, ClientKey: good, ServerCert: bad},
	} {
		_, err := Remote(server.URL, files)
		require.ErrorContains(t, err, cause)
	}
	for _, address := range []string{"http://127.0.0.1", "127.0.0.1:8443", "https://", "https://u:p@127.0.0.1", server.URL + "/1.0"} {
		_, err := Remote(address, Files{ClientCert: good, ClientKey: good})
		require.ErrorContains(t, err, "must look like", address)
	}
}
