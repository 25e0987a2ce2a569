package checkup

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// acmeHeaders are dropped from the engine's answers unless the mount allows them.
var acmeHeaders = []string{"Replay-Nonce", "Link", "Location", "Retry-After"}

type acmeDirectory struct {
	NewNonce string `json:"newNonce"`
}

func (c *checkup) checkACME(ctx context.Context) {
	if c.config != nil && !c.config.ACME {
		c.pass("acme", "ACME is off")
		return
	}
	reply, err := api.Fetch(ctx, c.client.WithoutRetry(), c.client.Path("acme/directory"))
	if c.config == nil && fault.Is(err, fault.KindRefused) {
		c.pass("acme", "ACME is off")
		return
	}
	var directory acmeDirectory
	if err == nil {
		err = json.Unmarshal(reply.Body, &directory)
	}
	if err != nil {
		c.fail("acme", "read OpenBao's log, and try `bao read "+c.quotedPath("config")+"`", "the engine gives no ACME directory: %v", err)
		return
	}
	headersAllowed := c.checkACMEHeaders(ctx)
	c.checkACMEAddress(ctx, directory.NewNonce, headersAllowed)
}

// checkACMEHeaders reports whether the mount is known to allow them all.
func (c *checkup) checkACMEHeaders(ctx context.Context) bool {
	type mountInfo struct {
		Config struct {
			Allowed []string `json:"allowed_response_headers"`
		}
	}
	// Unlike sys/mounts, this path is open to any token that may use the mount.
	mount, err := api.Read[mountInfo](ctx, c.client, "sys/internal/ui/mounts/"+c.settings.Mount, nil)
	if err != nil {
		c.note("acme", Skipped, "", "the mount's response headers cannot be read: %v", err)
		return false
	}
	missing := missingHeaders(mount.Config.Allowed)
	if len(missing) > 0 {
		tune := tuneCommand(c.settings.Mount, slices.Concat(mount.Config.Allowed, missing))
		return c.fail("acme", "as an administrator of OpenBao, run `"+tune+"`",
			"the mount does not allow the response headers that ACME needs: %s", strings.Join(missing, ", "))
	}
	return c.pass("acme", "the mount allows the response headers that ACME needs")
}

func missingHeaders(allowed []string) []string {
	return slices.DeleteFunc(slices.Clone(acmeHeaders), func(needed string) bool {
		return slices.ContainsFunc(allowed, func(header string) bool { return strings.EqualFold(header, needed) })
	})
}

// tuneCommand takes all the headers that the mount is to allow, since tuning replaces the list.
func tuneCommand(mount string, headers []string) string {
	words := []string{"bao secrets tune"}
	for _, header := range headers {
		words = append(words, shellQuote("-allowed-response-headers="+header))
	}
	return strings.Join(append(words, shellQuote(mount)), " ")
}

// checkACMEAddress asks for a nonce where the directory sends clients, which is below base_url.
func (c *checkup) checkACMEAddress(ctx context.Context, nonceURL string, headersAllowed bool) {
	base := nonceURL[:max(0, strings.LastIndex(nonceURL, "/acme/"))]
	mend := fmt.Sprintf("the operator runs `bao write %s base_url=URL` with the mount's https URL as clients reach it",
		c.quotedPath("config"))
	if here := c.mountURL(); strings.HasPrefix(here, "https://") && here != base {
		mend = fmt.Sprintf("if clients reach OpenBao as this machine does, the operator runs `bao write %s base_url=%s`",
			c.quotedPath("config"), shellQuote(here))
	}
	if !strings.HasPrefix(strings.ToLower(base), "https://") {
		c.fail("acme", mend, "base_url is %s, and ACME clients need https", base)
		return
	}
	header, _, err := c.download(ctx, nonceURL)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		c.note("acme", Warning, "give clients the CA of that server, or else: "+mend,
			"this machine does not trust the server of %s: %v", base, err)
	case err != nil:
		c.fail("acme", mend, "ACME clients are sent to %s: %v", nonceURL, err)
	case header.Get("Replay-Nonce") != "":
		c.pass("acme", "ACME answers at %s/acme/directory", base)
	case headersAllowed:
		c.fail("acme", "have the proxy in front of OpenBao pass on "+strings.Join(acmeHeaders, ", ")+", or else: "+mend,
			"%s gives no Replay-Nonce", nonceURL)
	}
}

// mountURL is the mount's URL as this machine reaches it.
func (c *checkup) mountURL() string {
	return c.settings.Origin() + path.Join("/v1", c.settings.Namespace, c.settings.Mount)
}
