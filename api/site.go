package api

import (
	"net/url"
	"time"
)

// Site is the settings that all tenants share.
type Site struct {
	// Domain is the parent of the tenants' own zones.
	Domain string `json:"domain"`
	// Organization and Site go into the subjects of certificates.
	Organization string `json:"organization"`
	Site         string `json:"site"`
	// TenantNetwork is the IPv4 prefix whose subnets a tenant's Index counts, or empty.
	TenantNetwork      string   `json:"tenant_network"`
	TenantPrefixLength int      `json:"tenant_prefix_length"`
	ReservedNames      []string `json:"reserved_names"`
	CertTTL            Seconds  `json:"cert_ttl"`
	RenewBefore        Seconds  `json:"renew_before"`
	// BaseURL is the mount's URL as clients see it. CRLURL and IssuerURL are mirrors that certificates name instead.
	BaseURL   string  `json:"base_url"`
	CRLURL    string  `json:"crl_url"`
	IssuerURL string  `json:"issuer_url"`
	ACME      bool    `json:"acme"`
	ACMETTL   Seconds `json:"acme_ttl"`
}

// SiteRequest changes a [Site]. The first one needs Domain.
type SiteRequest struct {
	Domain             *string  `json:"domain,omitzero"`
	Organization       *string  `json:"organization,omitzero"`
	Site               *string  `json:"site,omitzero"`
	TenantNetwork      *string  `json:"tenant_network,omitzero"`
	TenantPrefixLength *int     `json:"tenant_prefix_length,omitzero"`
	ReservedNames      []string `json:"reserved_names,omitzero"`
	CertTTL            *Seconds `json:"cert_ttl,omitzero"`
	RenewBefore        *Seconds `json:"renew_before,omitzero"`
	BaseURL            *string  `json:"base_url,omitzero"`
	CRLURL             *string  `json:"crl_url,omitzero"`
	IssuerURL          *string  `json:"issuer_url,omitzero"`
	ACME               *bool    `json:"acme,omitzero"`
	ACMETTL            *Seconds `json:"acme_ttl,omitzero"`
}

// DelegationsRequest says which zones to cover, and for which program. No field is required.
type DelegationsRequest struct {
	// Format is unbound (the default) or bind for a resolver, or zone for the parent zones.
	Format string
	// Pool and Parent keep to the zones of one pool, and to those below one name.
	Pool, Parent string
	// NoGlue leaves the name servers' addresses out of the format zone.
	NoGlue bool
}

func (r DelegationsRequest) query() url.Values {
	query := url.Values{}
	for field, value := range map[string]string{"format": r.Format, "pool": r.Pool, "parent": r.Parent} {
		if value != "" {
			query.Set(field, value)
		}
	}
	if r.NoGlue {
		query.Set("glue", "false")
	}
	return query
}

// Delegations is text for a resolver's configuration or for the parent zones.
type Delegations struct {
	Config string `json:"config"`
	// Options is what goes into BIND's options block.
	Options string `json:"options"`
	// Aliases is the zone file that BIND's Config names if a network is smaller than a /24, with the CNAMEs of RFC 2317.
	Aliases string `json:"aliases"`
	// Unconfirmed is, in the format zone, the zones whose DS records in Config, or lack of them, the DNS servers have not confirmed.
	// The DS records that their parents have may be the only ones that work.
	Unconfirmed []string `json:"unconfirmed"`
}

// RestoreNotice says that a DNS server has seen changes which the mount lacks.
type RestoreNotice struct {
	NoticedAt time.Time `json:"noticed_at"`
	Server    string    `json:"server"`
	// RestoredTo is the time up to which the mount has every change. It is zero after a rebuild.
	RestoredTo Time `json:"restored_to"`
	// LostUntil is the time up to which changes were surely lost. It is zero if no server could tell.
	LostUntil Time `json:"lost_until"`
	// CRLMerged says whether a CRL has been merged in since the restore.
	CRLMerged bool `json:"crl_merged"`
}
