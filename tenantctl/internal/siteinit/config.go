package siteinit

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
)

// maxSiteName is what the engine allows, so that the name fits in the subject of its CA.
const maxSiteName = 46

func (p *pass) ensureConfig(ctx context.Context) error {
	exists := false
	if p.mounted {
		var err error
		p.site, err = p.client.Site(ctx)
		exists, err = found(err)
		if err != nil {
			return err
		}
	}
	p.newSite = !exists
	if p.newSite && p.Domain == "" {
		return fault.Usage("a new site needs --domain, the name that tenants' zones go under, such as mobile.example.net")
	}
	if exists {
		if err := p.checkSameConfig(); err != nil {
			return err
		}
	}
	request, changes, err := p.fillConfig()
	if err != nil || len(changes) == 0 {
		return err
	}
	return p.do("write config: "+strings.Join(changes, " "), func() error {
		_, err := p.client.WriteSite(ctx, request)
		return err
	})
}

// checkSameConfig refuses a flag that contradicts the site, which is as likely to be a wrong BAO_ADDR as a wish.
func (p *pass) checkSameConfig() error {
	var baseURL, length, acme string
	if p.URL != "" {
		baseURL = p.baseURL()
	}
	if p.TenantPrefixLength != 0 && p.site.TenantNetwork != "" {
		length = strconv.Itoa(p.TenantPrefixLength)
	}
	if p.ACME != nil && p.site.ACME {
		acme = strconv.FormatBool(*p.ACME)
	}
	return cmp.Or(
		p.checkSame("config", "domain", p.site.Domain, p.Domain),
		p.checkSame("config", "organization", p.site.Organization, p.Organization),
		p.checkSame("config", "site", p.site.Site, p.Site),
		p.checkSame("config", "tenant_network", p.site.TenantNetwork, p.TenantNetwork),
		p.checkSame("config", "tenant_prefix_length", strconv.Itoa(p.site.TenantPrefixLength), length),
		p.checkSame("config", "base_url", p.site.BaseURL, baseURL),
		p.checkSame("config", "acme", strconv.FormatBool(p.site.ACME), acme),
	)
}

// checkSame passes if either value is empty.
func (p *pass) checkSame(inMount, field, live, asked string) error {
	if live == "" || asked == "" || live == asked {
		return nil
	}
	return fault.Usage("%[1]s has %[2]s=%[3]q, not %[4]q, and site init changes no setting: check that this is the right site, "+
		"then leave the flag out, or first run `bao write %[1]s %[2]s=%[4]q`", p.client.Path(inMount), field, live, asked)
}

// fillConfig gives p.site the settings that it lacks, and returns them as a request and as text.
func (p *pass) fillConfig() (request api.SiteRequest, changes []string, err error) {
	fill := func(field string, live *string, value string) *string {
		if *live != "" || value == "" {
			return nil
		}
		*live = value
		changes = append(changes, field+"="+value)
		return &value
	}
	request.Domain = fill("domain", &p.site.Domain, p.Domain)
	firstLabel, _, _ := strings.Cut(p.site.Domain, ".")
	request.Organization = fill("organization", &p.site.Organization, cmp.Or(p.Organization, p.site.Domain))
	request.Site = fill("site", &p.site.Site, cmp.Or(p.Site, firstLabel[:min(len(firstLabel), maxSiteName)]))

	if p.site.TenantNetwork == "" && p.TenantPrefixLength != 0 && p.TenantPrefixLength != p.site.TenantPrefixLength {
		p.site.TenantPrefixLength, request.TenantPrefixLength = p.TenantPrefixLength, &p.TenantPrefixLength
		changes = append(changes, fmt.Sprint("tenant_prefix_length=", p.TenantPrefixLength))
	}
	request.TenantNetwork = fill("tenant_network", &p.site.TenantNetwork, p.TenantNetwork)

	// On a site that exists, ACME may be off on purpose.
	wantsACME := p.newSite
	if p.ACME != nil {
		wantsACME = *p.ACME
	}
	if p.site.BaseURL == "" && (p.newSite || wantsACME || p.URL != "") {
		if err := p.checkReachable(p.Addresses); err != nil {
			return request, nil, err
		}
		request.BaseURL = fill("base_url", &p.site.BaseURL, p.baseURL())
	}
	if wantsACME && !p.site.ACME {
		request.ACME = &wantsACME
		changes = append(changes, "acme=true")
	}
	return request, changes, nil
}

// openBaoURL is OpenBao's address for other machines. A later run finds the --url of the first in base_url, unless that
// would give up TLS, as a base_url for CRLs alone may.
func (p *pass) openBaoURL() string {
	own := p.session.Settings.Origin()
	known, isMount := strings.CutSuffix(p.site.BaseURL, p.mountPath())
	if !isMount || strings.HasPrefix(own, "https:") && !strings.HasPrefix(known, "https:") {
		known = ""
	}
	return cmp.Or(p.URL, known, own)
}

func (p *pass) openBaoHost() string {
	parsed, err := url.Parse(p.openBaoURL())
	if err != nil {
		return ""
	}
	return plainName(parsed.Hostname())
}

func (p *pass) baseURL() string { return p.openBaoURL() + p.mountPath() }

func (p *pass) mountPath() string {
	return path.Join("/v1", p.session.Settings.Namespace, p.session.Settings.Mount)
}

// checkReachable keeps an address that works only on this machine out of certificates and the Corefile, unless the
// DNS servers are here too.
func (p *pass) checkReachable(servers []string) error {
	host := p.openBaoHost()
	serversElsewhere := slices.ContainsFunc(servers, func(address string) bool { return !endpoint(address).Addr().IsLoopback() })
	if p.URL == "" && (host == "" || isLoopback(host) && serversElsewhere) {
		return fault.Usage("the DNS server and the tenants would be sent to %s, which only this machine can reach: "+
			"give OpenBao's address as the tenants know it with --url", p.openBaoURL())
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}
