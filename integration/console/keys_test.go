package console_test

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

// hostileLabel would be an element if a page took it for HTML.
const hostileLabel = "<img/src=x/onerror=alert(1)>"

func pressEnter() chromedp.Action[chromedp.Void] { return chromedp.KeyEvent("\r") }

func readKeyOf(t *testing.T, tenant *stack.Tenant, name string) *stack.Response {
	t.Helper()
	key, err := tenant.Read(t.Context(), "self/keys/"+name)
	require.NoError(t, err)
	return key
}

func TestANewKeyHasItsScopeAndNeverReplacesAnother(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	tenant := stacktest.Onboard(t, s.Stack, "keymaker", nil)
	c := s.visit(t, tenant.Token())
	const create = "/t/keymaker/keys/_new"

	refused := c.post(create, url.Values{"name": {"default"}, "names": {"www.other.example."}, "types": {hostileLabel}})
	refused.want(http.StatusUnprocessableEntity)
	require.Contains(t, refused.fieldError("name"), "already")
	require.Contains(t, refused.fieldError("names"), "not inside a zone")
	require.Contains(t, refused.fieldError("types"), "not a type")
	require.Contains(t, refused.Body, `value="www.other.example."`)
	require.NotContains(t, refused.Body, hostileLabel)
	require.NotEmpty(t, c.post(create, url.Values{"name": {"default"}, "types": {"TXT"}}).fieldError("name"))
	require.Empty(t, readKeyOf(t, tenant, "default").Strings("types"))
	require.NotEmpty(t, c.post(create, url.Values{"name": {"a/rotate"}}).fieldError("name"))

	c.post(create, url.Values{"name": {"New"}, "names": {"home *.lan"}, "types": {"a, aaaa"}, "expire": {"24h"}}).
		want(http.StatusOK, "The key new is made", "home, *.lan", "A, AAAA", "Single names", "Expire after 1 day")
	require.Equal(t, []string{"A", "AAAA"}, readKeyOf(t, tenant, "new").Strings("types"))
	c.get("/t/keymaker/keys?q=LAN").want(http.StatusOK, "*.lan").lacks("keys/default")

	bot := s.visit(t, workloadOf(t, s.Stack, tenant, "www").Token())
	bot.get("/t/keymaker/keys").want(http.StatusForbidden)
	bot.post("/t/keymaker/keys/default?client=other", nil).want(http.StatusForbidden).lacks(tenant.Key.Secret)
}

func TestASecretShowsOnlyWhenAskedFor(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	tenant := stacktest.Onboard(t, s.Stack, "keyholder", nil)
	secret := writeTo(t, tenant.Client, "self/keys/box", stack.Fields{"names": "box", "transfer": true}).Text("secret")
	c := s.visit(t, tenant.Token())
	const key = "/t/keyholder/keys/box"
	for _, path := range []string{"/t/keyholder/keys", key, key + "?client=other", key + "/rotate", key + "/delete"} {
		c.get(path).want(http.StatusOK).lacks(secret)
	}
	c.get(key + "?client=proxmox&api_url=https://elsewhere.example").want(http.StatusOK).lacks("elsewhere.example")

	for _, client := range []string{
		"nsupdate", "terraform", "certbot", "lego", "external-dns", "cert-manager", "kea", "ansible",
		"proxmox", "ddclient", "lego-pdns", "other",
	} {
		shown := c.post(key+"?client="+client, url.Values{"api_url": {"https://ns1.example.net"}})
		shown.want(http.StatusOK, secret, "box.keyholder").lacks(tenant.Key.Secret)
		require.Contains(t, shown.Header.Get("Cache-Control"), "no-store")
	}
	refused := c.post(key+"?client=proxmox", url.Values{"api_url": {"ns1"}}).lacks(secret, "--api-url")
	require.Contains(t, refused.fieldError("api_url"), "https://HOST:PORT")
	require.NotContains(t, s.Console.Log(), secret)
}

func TestAKeyIsRotatedAndDeletedOnlyAsConfirmed(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	tenant := stacktest.Onboard(t, s.Stack, "keyturner", nil)
	c := s.visit(t, tenant.Token())
	const key = "/t/keyturner/keys/default"

	c.post(key+"/rotate", url.Values{"overlap": {"1h"}}).want(http.StatusOK, "within 1 hour", "Old secret")
	second := readKeyOf(t, tenant, "default").Text("secret")
	require.NotEqual(t, tenant.Key.Secret, second)
	c.post(key+"/rotate", url.Values{"overlap": {"1h"}}).want(http.StatusUnprocessableEntity, "before the last rotation ends now")
	require.Equal(t, second, readKeyOf(t, tenant, "default").Text("secret"), "a form that is sent twice rotates once")

	rotation := func(overlap string) url.Values {
		seen := regexp.MustCompile(`name="seen" value="([^"]+)"`).FindStringSubmatch(c.get(key + "/rotate").Body)
		return url.Values{"overlap": {overlap}, "seen": {seen[1]}}
	}
	during := rotation("168h")
	c.post(key+"/rotate", during).want(http.StatusOK, "within 7 days")
	third := readKeyOf(t, tenant, "default").Text("secret")
	c.post(key+"/rotate", during).want(http.StatusUnprocessableEntity, "it was not rotated now")
	require.Equal(t, third, readKeyOf(t, tenant, "default").Text("secret"), "also during an overlap")
	c.post(key+"/rotate", rotation("0s")).want(http.StatusOK, "the old one has ended").lacks("Old secret")

	require.NotEmpty(t, c.post(key+"/delete", nil).fieldError("confirm"))
	readKeyOf(t, tenant, "default")
	c.post(key+"/delete", url.Values{"confirm": {"default"}}).want(http.StatusOK, "is deleted", "There is no key named default")
	c.get(key).want(http.StatusNotFound)
	c.get("/t/keyturner/").want(http.StatusOK, "The check needs a key named default")
}
