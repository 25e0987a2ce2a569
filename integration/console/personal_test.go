package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tenantzone/tenantzone/integration/internal/stack"
	"github.com/tenantzone/tenantzone/integration/internal/stacktest"
)

func TestALinkWorksOnceAndNothingElseLetsAnyoneIn(t *testing.T) {
	t.Parallel()
	engine := sharedSite(t).Stack
	tenant := stacktest.Onboard(t, engine, "linked", nil)
	s := ownConsole(t, engine, nil, []string{"BAO_TOKEN=" + tenant.Token()})
	address, _, _ := strings.Cut(s.URL, "/enter")

	other := s.stranger(t)
	for _, path := range []string{"/t/linked/", "/enter", "/enter?code=WRONG", "/arrive", "/arrive?code=WRONG"} {
		other.get(address+path).want(http.StatusForbidden, "Open your link").lacks("linked", ".localhost")
	}

	owner := s.stranger(t)
	assert.Equal(t, "/t/linked/", owner.get(s.URL).lacks(tenant.Token()).Path)
	other.get(s.URL).want(http.StatusForbidden, "Open your link")
	assert.Equal(t, "/t/linked/", other.get(printedURL(t, s.Console, 2)).Path, "the next link works")

	owner.post("/logout", nil).want(http.StatusForbidden, "Open your link")
	assert.Equal(t, "/t/linked/", other.get("/").Path, "the caller's token is left alone")
	assert.NotContains(t, s.Console.Log(), tenant.Token())
	assert.NotContains(t, s.Console.Log(), ".localhost")
}

func TestAPersonalConsoleGivesBackItsAppRoleToken(t *testing.T) {
	t.Parallel()
	engine := sharedSite(t).Stack
	login, err := engine.NewLogin(t.Context(), "byrole", engine.TenantPolicy, nil)
	require.NoError(t, err)
	_, err = engine.Operator.Write(t.Context(), "tenants/byrole", stack.Fields{"entity_ids": login.EntityID})
	require.NoError(t, err)
	s := ownConsole(t, engine, nil, []string{"BAO_ROLE_ID=" + login.RoleID, "BAO_SECRET_ID=" + login.SecretID})

	c := s.stranger(t)
	assert.Equal(t, "/t/byrole/", c.get(s.URL).Path)
	c.get("/")
	assert.Equal(t, 2, tokensOf(t, engine, "role_name", login.Role), "the test's own, and one for all requests")
	s.Console.Stop()
	require.NoError(t, s.Console.Wait())
	assert.Equal(t, 1, tokensOf(t, engine, "role_name", login.Role))
}

// tokensOf counts the host's tokens that have a value in their metadata.
func tokensOf(t *testing.T, engine *stack.Site, key, value string) int {
	t.Helper()
	accessors, err := engine.Host.Root.List(t.Context(), "auth/token/accessors")
	require.NoError(t, err)
	count := 0
	for _, accessor := range accessors {
		token, err := engine.Host.Root.Write(t.Context(), "auth/token/lookup-accessor", stack.Fields{"accessor": accessor})
		if err != nil {
			continue // Another test has just revoked it.
		}
		if meta, _ := token.Data["meta"].(map[string]any); meta[key] == value {
			count++
		}
	}
	return count
}

func TestInABrowserTheCookieReachesNoScriptAndNoOtherPort(t *testing.T) {
	t.Parallel()
	engine := sharedSite(t).Stack
	tenant := stacktest.Onboard(t, engine, "ported", nil)
	s := ownConsole(t, engine, nil, []string{"BAO_TOKEN=" + tenant.Token()})
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%d cookies, referrer %q", len(r.Cookies()), r.Referer())
	}))
	t.Cleanup(neighbour.Close)

	b := s.stranger(t).browser()
	b.open(s.URL)
	here, err := url.Parse(b.eval("location.href"))
	require.NoError(t, err)
	assert.Equal(t, "/t/ported/", here.RequestURI())
	assert.Empty(t, b.eval("document.cookie"))

	b.press("\t")
	assert.Equal(t, "Skip to the content", b.eval("document.activeElement.textContent"))
	b.press("\r")
	assert.Equal(t, "main", b.eval("document.activeElement.id"))

	// The policy blocks a style in a page, and the harness notices that.
	b.eval(`document.body.setAttribute("style", "color: red")`)
	stacktest.Eventually(t, "the policy's report", func() error {
		if len(b.takeFaults()) == 0 {
			return fmt.Errorf("there is none from %s", here.Path)
		}
		return nil
	})

	b.eval(fmt.Sprintf("setTimeout(() => location.assign(%q), 100)", neighbour.URL))
	b.waitText("body", `0 cookies, referrer ""`)

	b.open(s.URL)
	b.waitText("h1", "Open your link")
	b.inspect("link")
}
