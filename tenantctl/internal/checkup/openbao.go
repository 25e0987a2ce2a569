package checkup

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/tenantctl/internal/engine"
	"github.com/tenantzone/tenantzone/tenantctl/internal/fault"
)

func (c *checkup) checkHost(ctx context.Context) bool {
	mend := fmt.Sprintf("check BAO_ADDR and BAO_CACERT, and start OpenBao, until `bao status -address=%s` answers", word(c.Addr))
	asked := time.Now()
	reply, err := c.client.Fetch(ctx, "sys/seal-status", nil)
	answered := time.Now()
	var seal struct{ Initialized, Sealed *bool }
	// A namespace may have no seal of its own to tell of.
	inNamespace := c.Namespace != "" && fault.Is(err, fault.KindRefused)
	switch {
	case inNamespace:
	case err != nil:
		return c.fail("reachable", mend, "%v", err)
	case json.Unmarshal(reply.Body, &seal) != nil || seal.Initialized == nil || seal.Sealed == nil:
		return c.fail("reachable", mend, "what answers at %s is not OpenBao", c.Addr)
	}
	c.pass("reachable", "OpenBao answers at %s", c.Addr)
	if theirs, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		c.checkClock("clock", "OpenBao", theirs, asked, answered)
	} else {
		c.note("clock", Skipped, "", "OpenBao's answer has no date")
	}
	switch {
	case inNamespace:
		c.note("unsealed", Skipped, "", "namespace %s does not say", c.Namespace)
		return true
	case !*seal.Initialized:
		return c.fail("unsealed", "run `bao operator init`", "OpenBao is not initialized")
	case *seal.Sealed:
		return c.fail("unsealed", "run `bao operator unseal`, once for each key share", "OpenBao is sealed: DNS goes on, but no key or certificate is issued")
	}
	return c.pass("unsealed", "OpenBao is unsealed")
}

func (c *checkup) checkLogin(ctx context.Context) bool {
	token, err := engine.Read[struct{ Policies []string }](ctx, c.client, "auth/token/lookup-self", nil)
	if err == nil {
		return c.pass("login", "the token has the policies %s", strings.Join(token.Policies, ", "))
	}
	if engine.Status(err) == http.StatusForbidden {
		// Only the default policy lets a token look itself up.
		for _, path := range []string{c.client.Path("config"), c.client.Self("")} {
			if _, err := engine.Read[struct{}](ctx, c.client, path, nil); engine.Status(err) != http.StatusForbidden {
				return c.pass("login", "the token works")
			}
		}
	}
	mend := "get a token with `bao login`, and put it in BAO_TOKEN"
	if c.RoleID.IsSet() && !c.Token.IsSet() {
		mend = fmt.Sprintf("have the operator make a secret ID with `bao write -f %s`", word("auth/"+c.AuthMount+"/role/ROLE/secret-id"))
	}
	return c.fail("login", mend, "%v", err)
}

// checkMount asks for a file that the engine gives anyone. Where nothing is mounted, the host asks for a token instead.
func (c *checkup) checkMount(ctx context.Context) bool {
	_, err := c.client.Fetch(ctx, c.client.Path("ca_chain"), nil)
	switch status := engine.Status(err); {
	case fault.Is(err, fault.KindUnavailable):
		return c.fail("mount", fmt.Sprintf("read OpenBao's log, then run `bao plugin reload -mounts=%s`", word(c.Mount)), "%v", err)
	case status == http.StatusForbidden, err != nil && (strings.Contains(err.Error(), "nothing is mounted") || strings.Contains(err.Error(), "missing client token")):
		return c.fail("mount", fmt.Sprintf("name the right path with --mount, or run `bao secrets enable -path=%s tenant-pki`", word(c.Mount)),
			"the engine is not mounted at %s", c.Mount)
	}
	return c.pass("mount", "the engine answers at %s", c.Mount)
}

type config struct {
	Domain       string `json:"domain"`
	Organization string `json:"organization"`
	Site         string `json:"site"`
	BaseURL      string `json:"base_url"`
	CRLURL       string `json:"crl_url"`
	CertTTL      int64  `json:"cert_ttl"`
	ACME         bool   `json:"acme"`
}

// checkConfig also finds out whether the caller is the operator.
func (c *checkup) checkConfig(ctx context.Context) bool {
	write := "run `bao write " + c.path("config")
	read, err := engine.Read[config](ctx, c.client, c.client.Path("config"), nil)
	switch status := engine.Status(err); {
	case status == http.StatusForbidden:
		c.note("config", Skipped, "", "only the operator can read it")
		return true
	case status == http.StatusNotFound:
		return c.fail("config", write+" domain=DOMAIN organization=ORGANIZATION site=SITE`", "the site has no settings: %v", err)
	case err != nil:
		return c.fail("config", "read OpenBao's log, and try `bao read "+c.path("config")+"`", "%v", err)
	case read.Organization == "" || read.Site == "":
		c.fail("config", write+" organization=ORGANIZATION site=SITE`", "certificates need the organization and the site")
	case read.BaseURL == "" && read.CRLURL == "":
		c.note("config", Warning, write+" base_url="+word(c.mountURL())+"`", "there is no base_url, so certificates name no CRL")
	default:
		c.pass("config", "the domain is %s", read.Domain)
	}
	c.config = &read
	return true
}
