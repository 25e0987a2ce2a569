package freeipa

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/pemtext"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// enrol returns a folder like the one that ipa-client-install leaves.
func enrol(t *testing.T, server *httptest.Server) string {
	t.Helper()
	t.Cleanup(server.Close)
	dir := t.TempDir()
	write(t, dir, "default.conf", "#File modified by ipa-client-install\n\n[global]\nxmlrpc_uri = "+server.URL+"/ipa/xml\n")
	write(t, dir, "ca.crt", pemtext.Encode("CERTIFICATE", server.Certificate().Raw))
	return dir
}

func passwordOptions(t *testing.T) Options {
	return Options{
		User: "robot", Password: api.Secret{Text: "secret"}, StateDir: t.TempDir(), Patience: time.Minute, Progress: func(string) {},
	}
}

func ping(t *testing.T, c *client) error {
	_, err := c.call(t.Context(), command{method: "ping", options: map[string]any{}})
	return err
}

func TestPasswordGoesOnlyToTheTrustedServer(t *testing.T) {
	var requests atomic.Int32
	dir := enrol(t, httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})))
	c, err := newClient(passwordOptions(t), dir)
	require.NoError(t, err)
	require.ErrorContains(t, ping(t, c), `redirects to "/elsewhere"`)

	require.NoError(t, os.Remove(filepath.Join(dir, "ca.crt")))
	c, err = newClient(passwordOptions(t), dir)
	require.NoError(t, err)
	require.ErrorContains(t, ping(t, c), "not trusted")
	assert.EqualValues(t, 1, requests.Load())
}

func TestOnlyANewPasswordIsTriedAfterARefusal(t *testing.T) {
	var logins atomic.Int32
	dir := enrol(t, httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.PostFormValue("password") == "wrong" {
			logins.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"result": {}}`)
	})))
	options := passwordOptions(t)
	options.Password = api.Secret{File: write(t, dir, "password", "wrong\n")}
	c, err := newClient(options, dir)
	require.NoError(t, err)
	for range 3 {
		assert.Equal(t, fault.KindRefused, fault.KindOf(ping(t, c)))
	}
	assert.EqualValues(t, 1, logins.Load())
	write(t, dir, "password", "right\n")
	assert.NoError(t, ping(t, c))
}

func TestManyProcessesDoNotLockTheAccount(t *testing.T) {
	options := passwordOptions(t)
	options.Server = "127.0.0.1"
	var failures int
	var counted tally
	run := func(password string) error {
		options.Password.Text = password
		c, err := newClient(options, t.TempDir())
		require.NoError(t, err)
		counted = c.tally
		c.http.Transport = handlerTransport(func(w http.ResponseWriter, r *http.Request) {
			if r.PostFormValue("password") == "wrong" {
				failures++
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = io.WriteString(w, `{"result": {}}`)
		})
		return ping(t, c)
	}
	require.Error(t, run("wrong"))
	require.NoError(t, run("right"), "one slip costs no wait")
	for range 10 {
		assert.Equal(t, fault.KindRefused, fault.KindOf(run("wrong")))
	}
	assert.Equal(t, 1+3, failures)
	require.ErrorContains(t, run("right"), counted.path)

	earlier := time.Now().Add(-5 * time.Minute)
	require.NoError(t, os.Chtimes(counted.path, earlier, earlier))
	assert.NoError(t, run("right"))
}

func TestRightPasswordIsSentAgainAfterARefusalThatPasses(t *testing.T) {
	for reason, page := range map[string]string{
		"user-locked":      "kinit: Client's credentials have been revoked while getting initial credentials",
		"invalid-password": "kinit: Cannot contact any KDC for realm 'EXAMPLE.NET' while getting initial credentials",
	} {
		options := passwordOptions(t)
		options.Server, options.Patience = "127.0.0.1", 0
		c, err := newClient(options, t.TempDir())
		require.NoError(t, err)
		c.http.Transport = handlerTransport(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-IPA-Rejection-Reason", reason)
			http.Error(w, page, http.StatusUnauthorized)
		})
		for range mostRefusals {
			require.Error(t, ping(t, c))
		}
		c.http.Transport = handlerTransport(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"result": {}}`) })
		assert.NoError(t, ping(t, c), reason)
	}
}

func TestListedRecordKeepsABackslash(t *testing.T) {
	const uri = "\x00\x01\x00\x01" + `file://a\b`
	data, err := wireData(record("a.example.net.", dns.TypeURI, 60, uri))
	require.NoError(t, err)
	assert.Equal(t, uri, data)
}

type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func TestWaitOutlastsTheCallThatWasToldOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := passwordOptions(t)
		options.Server, options.Patience = "127.0.0.1", 0
		c, err := newClient(options, t.TempDir())
		require.NoError(t, err)
		start := time.Now()
		c.http.Transport = handlerTransport(func(w http.ResponseWriter, _ *http.Request) {
			if time.Since(start) < 90*time.Second {
				w.Header().Set("Retry-After", "90")
				w.WriteHeader(http.StatusTooManyRequests)
			}
			_, _ = io.WriteString(w, `{"result": {}}`)
		})
		assert.Equal(t, fault.KindUnavailable, fault.KindOf(ping(t, c)))
		assert.NoError(t, ping(t, c))
	})
}

func TestServerIsAnHTTPSOrigin(t *testing.T) {
	for _, text := range []string{"ipa.example.net", "IPA.example.net.", "https://ipa.example.net/", "ipa.example.net/ipa/ui/#/e"} {
		server, err := parseServer(text, "setting")
		require.NoError(t, err)
		assert.Equal(t, "https://ipa.example.net", server.String())
	}
	for _, text := range []string{"http://ipa.example.net", "https://a:secret@ipa.example.net", "https://", "a,b", "ipa.example.net/x"} {
		_, err := parseServer(text, "setting")
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "secret")
	}
	_, err := findServer("", t.TempDir())
	assert.ErrorContains(t, err, "not enrolled")
}

func TestEnrolledServerIsNotTheHostItself(t *testing.T) {
	text := "[global]\nhost = me.example.net\n# xmlrpc_uri = old\nServer: \"ipa.example.net\"\n[other]\nserver = no\n"
	assert.Equal(t, "ipa.example.net", enrolledServer(text))
}

const sampleProfile = `[libdefaults]
 dns_canonicalize_hostname = fallback
 dns_lookup_kdc = false
 default_ccache_name = KEYRING:persistent:%{uid}
[realms]
 EXAMPLE.NET = {
  kdc = ipa1.example.net:750
  auth_to_local_names = {
   root = admin
  }
  kdc = ipa2.example.net
 }
[domain_realm]
 .example.net = EXAMPLE.NET
`

func TestProfileFollowsIncludes(t *testing.T) {
	dir, included := t.TempDir(), t.TempDir()
	write(t, included, "a.rpmsave", "[libdefaults]\ndefault_ccache_name = OLD:\n")
	write(t, included, "kcm", "[libdefaults]\ndefault_ccache_name = KCM:\n")
	path := write(t, dir, "krb5.conf", strings.ReplaceAll("\ufeffincludedir "+included+"\n"+sampleProfile, "\n", "\r\n"))
	p, err := readProfile(filepath.Join(dir, "missing") + string(filepath.ListSeparator) + path)
	require.NoError(t, err)
	assert.Equal(t, "KCM:", p.cacheName)
	assert.False(t, p.config.LibDefaults.DNSLookupKDC)
	assert.Equal(t, []string{"ipa1.example.net:750", "ipa2.example.net:88"}, p.config.Realms[0].KDC)
	assert.Equal(t, "EXAMPLE.NET", p.config.ResolveRealm("ipa1.example.net"))

	_, err = readProfile(write(t, dir, "krb5.conf", "include "+path))
	assert.ErrorContains(t, err, "includes itself")
}

func FuzzHostFiles(f *testing.F) {
	f.Add(sampleProfile)
	f.Add("[global]\nserver = ipa.example.net\nxmlrpc_uri = https://ipa.example.net/ipa/xml\n")
	f.Fuzz(func(t *testing.T, text string) {
		all := relations{}
		if all.parse(text, func(string, string) error { return nil }) == nil {
			for _, realm := range all.profile().config.Realms {
				require.NotEmpty(t, realm.KDC)
			}
		}
		if server, err := parseServer(enrolledServer(text), "default.conf"); err == nil {
			again, err := parseServer(server.String(), "default.conf")
			require.NoError(t, err)
			require.Equal(t, server, again)
		}
	})
}
