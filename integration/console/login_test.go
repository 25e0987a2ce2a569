package console_test

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/proc"
	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

const loginPassword = "correct horse "

func writeAsRoot(t *testing.T, engine *stack.Site, path string, fields stack.Fields) *stack.Response {
	t.Helper()
	response, err := engine.Host.Root.Write(t.Context(), path, fields)
	require.NoError(t, err)
	return response
}

// enableMethod mounts an auth method at a path, makes its user the administrator of a tenant that is named as the path
// is, and starts a console that offers the method.
func enableMethod(t *testing.T, kind, path, user string) *site {
	t.Helper()
	engine := sharedSite(t).Stack
	writeAsRoot(t, engine, "sys/auth/"+path, stack.Fields{"type": kind})
	mount, err := engine.Host.Root.Read(t.Context(), "sys/mounts/auth/"+path)
	require.NoError(t, err)
	entity := writeAsRoot(t, engine, "identity/entity", stack.Fields{"policies": engine.TenantPolicy}).Text("id")
	alias := stack.Fields{"name": user, "canonical_id": entity, "mount_accessor": mount.Text("accessor")}
	writeAsRoot(t, engine, "identity/entity-alias", alias)
	_, err = engine.Operator.Write(t.Context(), "tenants/"+path, stack.Fields{"entity_ids": entity})
	require.NoError(t, err)
	return ownConsole(t, engine, nil, nil, "--listen", "127.0.0.1:0", "--login", kind+"="+path+",token")
}

func passwordForm(method, user, password string) url.Values {
	return url.Values{"method": {method}, "username": {user}, "password": {password}}
}

// checkPasswordLogin goes from a wrong password to the logout.
func checkPasswordLogin(t *testing.T, s *site, method, user, tenant string) {
	t.Helper()
	c := s.stranger(t)
	refused := c.post("/login", passwordForm(method, user, "not this")).want(http.StatusUnprocessableEntity).lacks("not this")
	assert.Contains(t, refused.fieldError("password"), "OpenBao refused the login")
	assert.Contains(t, refused.Body, `value="`+user+`"`)

	landing := c.post("/login", passwordForm(method, user, loginPassword))
	assert.Equal(t, "/t/"+tenant+"/", landing.Path, landing.Text())
	assert.Contains(t, landing.Text(), user)
	assert.Equal(t, 1, tokensOf(t, s.Stack, "username", user))

	cookies := c.cookies()
	assert.Equal(t, "/login", c.post("/logout", nil).Path)
	assert.Zero(t, tokensOf(t, s.Stack, "username", user))
	c.client.Jar.SetCookies(c.request(http.MethodGet, "/", "", nil).URL, cookies)
	assert.Equal(t, "/login", c.get("/").Path, "the old cookie is worth nothing")

	c.post("/login", passwordForm(method, user, loginPassword))
	assert.Equal(t, 1, tokensOf(t, s.Stack, "username", user))
	s.Console.Stop()
	assert.Zero(t, tokensOf(t, s.Stack, "username", user))
	assert.NotContains(t, s.Console.Log(), loginPassword)
}

func TestLoginByUserpass(t *testing.T) {
	t.Parallel()
	s := enableMethod(t, "userpass", "people", "ursula")
	writeAsRoot(t, s.Stack, "auth/people/users/ursula", stack.Fields{"password": loginPassword})
	checkPasswordLogin(t, s, "userpass", "ursula", "people")
}

func TestLoginByLDAP(t *testing.T) {
	t.Parallel()
	address := startSlapd(t)
	s := enableMethod(t, "ldap", "directory", "lena")
	writeAsRoot(t, s.Stack, "auth/directory/config", stack.Fields{
		"url": "ldap://" + address, "userdn": "dc=example", "userattr": "cn", "username_as_alias": true,
	})
	checkPasswordLogin(t, s, "ldap", "lena", "directory")
}

// startSlapd serves a directory that has the person lena.
func startSlapd(t *testing.T) string {
	t.Helper()
	slapd, dir, address := stacktest.Tool(t, "slapd", "slapd"), t.TempDir(), stacktest.Port(t).V4().String()
	config, entries := filepath.Join(dir, "slapd.conf"), filepath.Join(dir, "entries.ldif")
	require.NoError(t, stack.WriteFile(config, fmt.Sprintf(`include /etc/ldap/schema/core.schema
modulepath /usr/lib/ldap
moduleload back_mdb
database mdb
suffix dc=example
directory %q
`, dir)))
	require.NoError(t, stack.WriteFile(entries, `dn: dc=example
objectClass: dcObject
objectClass: organization
o: Example

dn: cn=lena,dc=example
objectClass: person
sn: Example
userPassword:: `+base64.StdEncoding.EncodeToString([]byte(loginPassword))+"\n"))
	output, err := exec.CommandContext(t.Context(), slapd, "-T", "add", "-f", config, "-l", entries).CombinedOutput()
	require.NoError(t, err, "%s", output)

	server, err := proc.Start(exec.Command(slapd, "-d", "0", "-f", config, "-h", "ldap://"+address), filepath.Join(dir, "slapd.log"))
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	require.NoError(t, server.WaitFor(t.Context(), "slapd", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
	return address
}

// startProvider serves an OIDC provider at which everyone is olga. Its code is the nonce that the ID token must repeat.
func startProvider(t *testing.T) string {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		issuer := "http://" + r.Host
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"issuer": "%[1]s", "authorization_endpoint": "%[1]s/authorize", "token_endpoint": "%[1]s/token",
				"jwks_uri": "%[1]s/keys", "id_token_signing_alg_values_supported": ["RS256"]}`, issuer)
		case "/keys":
			fmt.Fprintf(w, `{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, encode(key.N.Bytes()))
		case "/authorize":
			back := url.Values{"state": {r.FormValue("state")}, "code": {r.FormValue("nonce")}}
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+back.Encode(), http.StatusFound)
		case "/token":
			now := time.Now().Unix()
			claims := fmt.Appendf(nil, `{"iss": %q, "sub": "olga", "aud": "console", "nonce": %q, "iat": %d, "exp": %d}`,
				issuer, r.FormValue("code"), now, now+600)
			signed := encode([]byte(`{"alg": "RS256"}`)) + "." + encode(claims)
			digest := sha256.Sum256([]byte(signed))
			signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
			assert.NoError(t, err)
			fmt.Fprintf(w, `{"access_token": "unused", "token_type": "Bearer", "id_token": "%s.%s"}`, signed, encode(signature))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(provider.Close)
	return provider.URL
}

func TestLoginByOIDC(t *testing.T) {
	t.Parallel()
	s := enableMethod(t, "oidc", "sso", "olga")
	writeAsRoot(t, s.Stack, "auth/sso/config", stack.Fields{
		"oidc_discovery_url": startProvider(t), "oidc_client_id": "console", "oidc_client_secret": "secret", "default_role": "staff",
	})
	writeAsRoot(t, s.Stack, "auth/sso/role/staff", stack.Fields{"user_claim": "sub", "allowed_redirect_uris": s.URL + "/other"})
	s.stranger(t).get("/login/oidc").want(http.StatusUnprocessableEntity, s.URL+"/login/oidc/callback in allowed_redirect_uris")
	role := stack.Fields{"user_claim": "sub", "allowed_redirect_uris": s.URL + "/login/oidc/callback"}
	writeAsRoot(t, s.Stack, "auth/sso/role/staff", role)

	// Another site's page begins no login.
	embedder := s.stranger(t)
	embedded := embedder.request(http.MethodGet, "/login/oidc", "", nil)
	embedded.Header.Set("Sec-Fetch-Site", "cross-site")
	assert.Equal(t, "/login?method=oidc", embedder.send(embedded).Path)

	// Only the browser that began a login can finish it.
	beginner := s.stranger(t)
	beginner.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	callback := beginner.get(beginner.get("/login/oidc").Header.Get("Location")).Header.Get("Location")
	s.stranger(t).get(callback).want(http.StatusUnprocessableEntity, "not begun in this browser")
	assert.Zero(t, tokensOf(t, s.Stack, "role", "staff"))

	b := s.stranger(t).browser()
	b.open("/t/sso/records?q=kept")
	b.follow("#single-sign-on")
	assert.Equal(t, s.URL+"/t/sso/records?q=kept", b.eval("location.href"))
	assert.Equal(t, 1, tokensOf(t, s.Stack, "role", "staff"))
	b.follow(".visitor button")
	b.waitText("h1", "Log in")
	assert.Zero(t, tokensOf(t, s.Stack, "role", "staff"))
}

func TestLoginByTokenLastsAsLongAsTheToken(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	tenant := stacktest.Onboard(t, s.Stack, "pasted", nil)
	c := s.visit(t, " "+tenant.Token()+"\n")
	c.get("/").lacks(tenant.Token())
	assert.NotContains(t, fmt.Sprint(c.cookies()), tenant.Token())
	assert.Equal(t, "/login", c.post("/logout", nil).Path)

	c = s.visit(t, tenant.Token()) // The logout has left it valid.
	writeAsRoot(t, s.Stack, "auth/token/revoke", stack.Fields{"token": tenant.Token()})
	assert.Equal(t, "/login?next=%2Ft%2Fpasted%2Frole", c.get("/t/pasted/role").Path)
	assert.NotContains(t, s.Console.Log(), tenant.Token())
}

func TestFailedLoginsAreLimited(t *testing.T) {
	t.Parallel()
	s := ownConsole(t, sharedSite(t).Stack, nil, nil, "--listen", "127.0.0.1:0")
	inside := s.operator(t)
	b := s.stranger(t).browser()
	b.open("/")
	b.fill("#field-username", "nobody")
	b.fill("#field-password", "wrong")
	b.follow("button.primary")
	b.waitText("#error-password", "refused")
	b.inspect("login")

	c := s.stranger(t)
	for range 9 {
		refused := c.post("/login", url.Values{"method": {"token"}, "token": {"wrong"}})
		require.Contains(t, refused.fieldError("token"), "does not accept the token")
	}
	c.post("/login", url.Values{"method": {"token"}, "token": {s.Stack.Operator.Token()}}).want(http.StatusTooManyRequests, "five minutes")
	assert.Equal(t, "/site/", inside.get("/").Path)
}
