// Package site holds what the operator declares (the settings, pools, tenants and their keys) and the rules that each
// of them must meet. Rules that span tenants are tenancy's.
package site

import (
	"encoding/json"
	"net/netip"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/refusal"
)

// A subject attribute holds 64 characters (RFC 5280 appendix A.1), and the site shares one with "Tenant Service CA".
const (
	maxOrganization = 64
	maxSite         = 46
)

// Config is the settings of one mount.
type Config struct {
	Domain             hostname.Name `json:"domain"`
	Organization       string        `json:"organization,omitempty"`
	Site               string        `json:"site,omitempty"`
	TenantNetwork      netip.Prefix  `json:"tenant_network,omitzero"`
	TenantPrefixLength int           `json:"tenant_prefix_length"`
	ReservedNames      []string      `json:"reserved_names,omitempty"`
	CertTTL            time.Duration `json:"cert_ttl"`
	RenewBefore        time.Duration `json:"renew_before"`
	BaseURL            string        `json:"base_url,omitempty"`
	CRLMirror          string        `json:"crl_url,omitempty"`
	IssuerMirror       string        `json:"issuer_url,omitempty"`
	ACME               bool          `json:"acme,omitempty"`
	ACMETTL            time.Duration `json:"acme_ttl"`
}

// UnmarshalJSON reads the stored form. A setting that it lacks has its default.
func (c *Config) UnmarshalJSON(stored []byte) error {
	type plain Config
	*c = DefaultConfig()
	return json.Unmarshal(stored, (*plain)(c))
}

// DefaultConfig returns the settings before the first write.
func DefaultConfig() Config {
	return Config{TenantPrefixLength: 24, CertTTL: 8760 * time.Hour, RenewBefore: 1440 * time.Hour, ACMETTL: 720 * time.Hour}
}

// longestSubnet is the smallest subnet with room for a router and a host, beside its network and broadcast addresses.
const longestSubnet = 30

// Check reports the first rule that the settings break.
func (c Config) Check() error {
	switch {
	case c.Domain.IsZero():
		return refusal.Invalid("domain is required: give the name that tenants' zones go under, such as mobile.example.net")
	case network.IsReverse(c.Domain):
		return refusal.Invalid("domain: %s belongs to reverse zones: give a forward name, such as mobile.example.net", c.Domain)
	case c.TenantPrefixLength < network.ShortestIPv4 || c.TenantPrefixLength > longestSubnet:
		return refusal.Invalid("tenant_prefix_length: a /%d cannot be a tenant's subnet: "+
			"use %d to %d, and give a tenant anything smaller in its networks", c.TenantPrefixLength, network.ShortestIPv4, longestSubnet)
	case c.TenantNetwork.Addr().Is6():
		return refusal.Invalid("tenant_network: %s is not IPv4: give IPv6 prefixes in each tenant's networks", c.TenantNetwork)
	case c.TenantNetwork.Bits() > c.TenantPrefixLength:
		return refusal.Invalid("tenant_network: %s is smaller than one tenant's /%d: "+
			"widen it, or raise tenant_prefix_length", c.TenantNetwork, c.TenantPrefixLength)
	case c.CertTTL <= 0:
		return refusal.Invalid("cert_ttl is 0: give a lifetime, such as 8760h")
	case c.RenewBefore <= 0:
		return refusal.Invalid("renew_before is 0, so certificates would expire before they are renewed: give a time, such as 1440h")
	case c.ACMETTL <= 0:
		return refusal.Invalid("acme_ttl is 0: give a lifetime, such as 720h")
	case c.ACME && c.BaseURL == "":
		return refusal.Invalid("acme needs base_url, which the URLs in its directory start with: " +
			"give the mount's URL as clients see it, or write acme=false")
	}
	if err := checkText("organization", c.Organization, maxOrganization); err != nil {
		return err
	}
	return checkText("site", c.Site, maxSite)
}

// CheckSubject reports whether the settings hold what a certificate's subject needs.
func (c Config) CheckSubject() error {
	if c.Organization == "" || c.Site == "" {
		return refusal.Invalid("certificates name the organization and the site: the operator must write organization and site to config")
	}
	return nil
}

// CheckSameNumbering refuses a change from old that would rename or renumber tenants.
func (c Config) CheckSameNumbering(old Config) error {
	const mend = "while tenants exist: delete them first, or use another mount"
	switch {
	case c.Domain != old.Domain:
		return refusal.Invalid("domain cannot change from %s %s", old.Domain, mend)
	case !old.TenantNetwork.IsValid():
		return nil // No tenant can have an index yet.
	case c.TenantNetwork != old.TenantNetwork:
		return refusal.Invalid("tenant_network cannot change from %s %s", old.TenantNetwork, mend)
	case c.TenantPrefixLength != old.TenantPrefixLength:
		return refusal.Invalid("tenant_prefix_length cannot change from %d %s", old.TenantPrefixLength, mend)
	}
	return nil
}

// CheckName checks the name of a tenant, a pool or a key, which is one lower-case label.
func CheckName(kind, name string) error {
	label, err := hostname.ParseLabel(name)
	if err != nil {
		return refusal.Invalid("a %s's name is one DNS label: %v", kind, err)
	}
	if label != name {
		return refusal.Invalid("%s name %s has upper case, and ACL paths are case-sensitive: write %s", kind, refusal.Quote(name), label)
	}
	return nil
}

func checkText(field, text string, most int) error {
	switch {
	case utf8.RuneCountInString(text) > most:
		return refusal.Invalid("%s: %s is too long: use at most %d characters", field, refusal.Quote(text), most)
	case strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }):
		return refusal.Invalid("%s: %s holds a character that does not print: use plain UTF-8 text on one line", field, refusal.Quote(text))
	}
	return nil
}

func checkCount(field string, count, least, most int) error {
	switch {
	case count < least:
		return refusal.Invalid("%s is empty: give at least %d", field, least)
	case count > most:
		return refusal.Invalid("%s has %d entries: use at most %d", field, count, most)
	}
	return nil
}
