package console_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
	"github.com/tenantzone/tenantzone/integration/internal/tool"
)

func TestRequestsFromElsewhereAndLargeOnesAreRefused(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	c := s.visit(t, stacktest.Onboard(t, s.Stack, "guarded", nil).Token())
	logout := func() *http.Request {
		return c.request(http.MethodPost, "/logout", "application/x-www-form-urlencoded", strings.NewReader("csrf="+c.csrf))
	}
	elsewhere := [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}}
	for _, header := range elsewhere {
		request := logout()
		request.Header.Set(header[0], header[1])
		c.send(request).want(http.StatusForbidden)
	}
	rebound := logout()
	rebound.Host = "rebound.example.net"
	c.send(rebound).want(http.StatusMisdirectedRequest)
	c.post("/logout", url.Values{"csrf": {""}}).want(http.StatusForbidden, "Load its page again")
	c.post("/logout", url.Values{"filler": {strings.Repeat("x", 129<<10)}}).want(http.StatusRequestEntityTooLarge, "128 KiB")

	home := c.get("/")
	assert.Equal(t, "/t/guarded/", home.Path, "none of that has logged the visitor out")
	assert.Contains(t, home.Header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.Equal(t, "no-store", home.Header.Get("Cache-Control"))
}

func TestASharedConsoleIgnoresTheHostsCredentials(t *testing.T) {
	t.Parallel()
	engine := sharedSite(t).Stack
	own, other := stacktest.Onboard(t, engine, "modest", nil), stacktest.Onboard(t, engine, "private", nil)
	s := ownConsole(t, engine, nil, []string{"BAO_TOKEN=" + engine.Host.Root.Token()},
		"--listen", "127.0.0.1:0", "--key-file", tool.KeyFile(t, other.Key), "--tenant", "private")

	stranger := s.stranger(t)
	stranger.get("/t/private/").want(http.StatusOK, "Log in")
	assert.NotEmpty(t, stranger.post("/login", url.Values{"method": {"token"}}).fieldError("token"))

	c := s.visit(t, own.Token())
	assert.Equal(t, "/t/modest/", c.get("/").lacks("/site/").Path)
	c.get("/t/private/role").want(http.StatusNotFound, "no tenant")
	c.get("/t/absent/role").want(http.StatusNotFound, "no tenant")
	c.get("/site/tenants").want(http.StatusForbidden, "operator")
	c.get("/t/modest/records").want(http.StatusOK).lacks(strings.TrimSuffix(other.Zone, "."))
}

func TestAVisitorChoosesAmongTenantsAndRoles(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	login, err := s.Stack.NewLogin(t.Context(), "chooser", s.Stack.TenantPolicy, nil)
	require.NoError(t, err)
	c := s.visit(t, login.Token())
	c.get("/").want(http.StatusOK, "belongs to no tenant")

	writeAsRoot(t, s.Stack, s.Stack.Mount+"/tenants/choice-a", stack.Fields{"entity_ids": login.EntityID})
	stacktest.Onboard(t, s.Stack, "choice-b", nil)
	for _, role := range []string{"db", "web"} {
		writeAsRoot(t, s.Stack, s.Stack.Mount+"/tenants/choice-b/roles/"+role, stack.Fields{"entity_ids": login.EntityID, "names": role})
	}
	c.get("/").want(http.StatusOK, "choice-a choice-b")
	c.get("/t/choice-b/role").want(http.StatusOK, "Role db").lacks("/keys")
	c.post("/t/choice-b/role", url.Values{"role": {"other"}}).want(http.StatusNotFound, "no such role")
	assert.Contains(t, c.post("/t/choice-b/role", url.Values{"role": {"web"}}).Text(), "You now act in the role web.")
	c.get("/t/choice-b/role").want(http.StatusOK, "Role web").lacks("You now act")

	b := c.browser()
	b.open("/t/choice-b/role")
	b.inspect("roles")
}

func TestBadFlagsStopTheStart(t *testing.T) {
	t.Parallel()
	engine := sharedSite(t).Stack
	for flags, want := range map[string]string{
		"--listen :0":                                   "beyond loopback",
		"--listen 8443":                                 "not an address",
		"--listen 127.0.0.1:0 --tls-cert a.pem":         "give both",
		"--listen 127.0.0.1:0 --url http://example.net": "not an HTTPS address",
		"--listen 127.0.0.1:0 --login radius":           "no way to log in",
		"--tls-cert a.pem":                              "give --listen too",
		"--token wrong":                                 "does not accept the token",
		"":                                              "set BAO_TOKEN",
	} {
		output, err := consoleCommand(t, t.TempDir(), engine, nil, strings.Fields(flags)...).CombinedOutput()
		require.Error(t, err, flags)
		assert.Contains(t, string(output), want)
	}
}

func TestTLSFollowsItsFiles(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// renew writes a new certificate, and returns a visitor who trusts only that.
	renew := func(s *site) *visitor {
		tool.OpenSSL(t, dir, strings.Fields("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem "+
			"-subj /CN=console -addext subjectAltName=DNS:console.example.net")...)
		text, err := os.ReadFile(filepath.Join(dir, "cert.pem"))
		require.NoError(t, err)
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM(text))
		c := s.stranger(t)
		c.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots, ServerName: "console.example.net"}
		return c
	}
	c := renew(&site{})
	s := ownConsole(t, sharedSite(t).Stack, nil, nil,
		"--listen", "127.0.0.1:0", "--tls-cert", filepath.Join(dir, "cert.pem"), "--tls-key", filepath.Join(dir, "key.pem"))
	c.get(s.URL).want(http.StatusMisdirectedRequest)
	s.URL = strings.Replace(s.URL, "127.0.0.1", "console.example.net", 1)
	c.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	login := c.post(s.URL+"/login", url.Values{"method": {"token"}, "token": {s.Stack.Operator.Token()}})
	assert.Regexp(t, `^__Host-tenantzone=\w+; Path=/; HttpOnly; Secure; SameSite=Lax$`, login.Header.Get("Set-Cookie"))

	c = renew(s)
	stacktest.Eventually(t, "the new certificate", func() error {
		response, err := c.client.Do(c.request(http.MethodGet, "/login", "", nil))
		if err != nil {
			return err
		}
		return response.Body.Close()
	})
}

func TestAServerThatIsAwayGivesAPlainMessage(t *testing.T) {
	t.Parallel()
	host := stacktest.OwnHost(t)
	engine := stacktest.SiteWithoutCA(t, host)
	tenant := stacktest.Onboard(t, engine, "tdemo", nil)
	s := ownConsole(t, engine, nil, nil, "--listen", "127.0.0.1:0")
	c := s.visit(t, tenant.Token())
	c.get("/t/tdemo/records").want(http.StatusServiceUnavailable, "The DNS server is not available")

	require.NoError(t, host.Seal(t.Context()))
	c.get("/t/tdemo/records").want(http.StatusServiceUnavailable, "OpenBao is sealed")
	assert.Contains(t, s.stranger(t).post("/login", passwordForm("userpass", "a", "b")).Text(), "OpenBao is sealed")
	require.NoError(t, host.Unseal(t.Context()))
	assert.Equal(t, "/t/tdemo/", c.get("/").Path, "the login has outlasted that")
}
