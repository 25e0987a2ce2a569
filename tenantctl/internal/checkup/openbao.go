package checkup

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

func (c *checkup) checkOpenBao(ctx context.Context) bool {
	mend := fmt.Sprintf("check BAO_ADDR and BAO_CACERT, and start OpenBao, until `bao status -address=%s` answers",
		shellQuote(c.settings.Addr))
	asked := time.Now()
	reply, err := api.Fetch(ctx, c.client.WithoutRetry(), "sys/seal-status")
	answered := time.Now()
	var seal struct{ Initialized, Sealed *bool }
	// A namespace may have no seal of its own, and then refuses the question.
	inNamespace := c.settings.Namespace != "" && fault.Is(err, fault.KindRefused)
	switch {
	case inNamespace:
	case err != nil:
		return c.fail("reachable", mend, "%v", err)
	case json.Unmarshal(reply.Body, &seal) != nil || seal.Initialized == nil || seal.Sealed == nil:
		return c.fail("reachable", mend, "what answers at %s is not OpenBao", c.settings.Addr)
	}
	c.pass("reachable", "OpenBao answers at %s", c.settings.Addr)
	serverTime, err := http.ParseTime(reply.Header.Get("Date"))
	if err == nil {
		c.checkClock("clock", "OpenBao", serverTime, asked, answered)
	} else {
		c.note("clock", Skipped, "", "OpenBao's answer has no date")
	}
	switch {
	case inNamespace:
		c.note("unsealed", Skipped, "", "namespace %s does not say", c.settings.Namespace)
		return true
	case !*seal.Initialized:
		return c.fail("unsealed", "run `bao operator init`", "OpenBao is not initialized")
	case *seal.Sealed:
		return c.fail("unsealed", "run `bao operator unseal`, once for each key share",
			"OpenBao is sealed: DNS goes on, but no key or certificate is issued")
	}
	return c.pass("unsealed", "OpenBao is unsealed")
}

func (c *checkup) checkLogin(ctx context.Context) bool {
	token, err := api.Read[struct{ Policies []string }](ctx, c.client, "auth/token/lookup-self", nil)
	if err == nil {
		return c.pass("login", "the token has the policies %s", strings.Join(token.Policies, ", "))
	}
	// Only the default policy lets a token look itself up, so a denial does not yet show that the token is bad.
	if isDenied(err) {
		works := c.tokenReachesEngine(ctx)
		if works {
			return c.pass("login", "the token works")
		}
	}
	mend := "get a token with `bao login`, and put it in BAO_TOKEN"
	if c.settings.RoleID.IsSet() && !c.settings.Token.IsSet() {
		mend = fmt.Sprintf("have the operator make a secret ID with `bao write -f %s`",
			shellQuote("auth/"+c.settings.AuthMount+"/role/ROLE/secret-id"))
	}
	if login := c.settings.Kubernetes; login.IsSet() {
		mend = fmt.Sprintf("check --kubernetes-token-file, and have the operator compare the pod with `bao read %s`",
			shellQuote("auth/"+login.Mount+"/role/"+login.Role))
	}
	return c.fail("login", mend, "%v", err)
}

// tokenReachesEngine tries a path that the operator may read, and then one that a tenant may.
func (c *checkup) tokenReachesEngine(ctx context.Context) bool {
	_, err := c.client.Site(ctx)
	if !isDenied(err) {
		return true
	}
	member := c.client.Self()
	if c.settings.Tenant != "" {
		member = c.client.As(c.settings.Tenant)
	}
	_, err = member.Get(ctx)
	return !isDenied(err)
}

// isDenied goes by the status, because OpenBao, its AppRole method and the engine each deny with a code of their own.
func isDenied(err error) bool { return api.StatusOf(err) == http.StatusForbidden }

// checkMount asks for a file that the engine gives anyone. Where nothing is mounted, OpenBao asks for a token instead.
func (c *checkup) checkMount(ctx context.Context) bool {
	mount := c.settings.Mount
	_, err := c.client.WithoutRetry().CA().Chain(ctx)
	// A host may ask for the token with status 400, and then only its words tell that from another bad request.
	asksForToken := isDenied(err) || err != nil && strings.Contains(err.Error(), "missing client token")
	isAbsent := asksForToken || api.CodeOf(err) == api.CodeNotMounted
	if isAbsent || api.IsTemporary(err) {
		explained := c.explainDeadMount(ctx, err)
		if explained {
			return false
		}
	}
	switch {
	case api.IsTemporary(err):
		return c.fail("mount", c.reloadMend(), "%v", err)
	case isAbsent:
		mend := fmt.Sprintf("name the right path with --mount, or run `bao secrets enable -path=%s tenant-pki`", shellQuote(mount))
		return c.fail("mount", mend, "the engine is not mounted at %s", mount)
	}
	return c.pass("mount", "the engine answers at %s", mount)
}

// checkConfig also finds out whether the caller is the operator.
func (c *checkup) checkConfig(ctx context.Context) bool {
	write := "run `bao write " + c.quotedPath("config")
	config, err := c.client.Site(ctx)
	switch {
	case isDenied(err):
		c.note("config", Skipped, "", "only the operator can read it")
		return true
	case api.CodeOf(err) == api.CodeNotFound:
		return c.fail("config", write+" domain=DOMAIN organization=ORGANIZATION site=SITE`", "the site has no settings: %v", err)
	case err != nil:
		return c.fail("config", "read OpenBao's log, and try `bao read "+c.quotedPath("config")+"`", "%v", err)
	case config.Organization == "" || config.Site == "":
		c.fail("config", write+" organization=ORGANIZATION site=SITE`", "certificates need the organization and the site")
	case config.BaseURL == "" && config.CRLURL == "":
		c.note("config", Warning, write+" base_url="+shellQuote(c.mountURL())+"`", "there is no base_url, so certificates name no CRL")
	default:
		c.pass("config", "the domain is %s", config.Domain)
	}
	c.config = &config
	return true
}
