package backend

import (
	"context"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/hostname"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/network"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/site"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/tenancy"
)

// configPaths serves config.
type configPaths struct {
	settings tenancy.Settings
}

func (p configPaths) routes() []route {
	settings := fields{
		"domain": field(framework.TypeString, "The name that tenants' zones go under: "+
			"tenant t owns t.<domain>. Required. It cannot change while tenants exist."),
		"organization": field(framework.TypeString, "The O of every certificate, at most 64 characters. Needed before the CA ceremony."),
		"site": field(framework.TypeString, "The site's name in the OU of every certificate, at most 46 characters. "+
			"Needed before the CA ceremony."),
		"tenant_network": field(framework.TypeString, "The IPv4 prefix whose subnets a tenant's index counts. "+
			"Once set, it cannot change while tenants exist."),
		"tenant_prefix_length": field(framework.TypeInt, "The length of each subnet of tenant_network, from 8 to 30. The default is 24."),
		"reserved_names": field(framework.TypeCommaStringSlice, "Labels that no tenant may have, "+
			"such as those that the site uses under the domain."),
		"cert_ttl": field(framework.TypeDurationSecond, "The lifetime of a certificate. The default is 8760h."),
		"renew_before": field(framework.TypeDurationSecond, "How long before its end a certificate is due for renewal, "+
			"but at most a third of its lifetime. The default is 1440h."),
		"base_url": field(framework.TypeString, "The mount's URL as clients see it, "+
			"such as http://bao.example.net:8200/v1/tenant-pki. "+
			"Once it is set, new certificates carry the URLs of their CRL and their issuer."),
		"crl_url": field(framework.TypeString, "A mirror of issuer/<id>/crl, "+
			"for certificates to name in its place. "+site.IssuerPlaceholder+" stands for the issuer's ID."),
		"issuer_url": field(framework.TypeString, "A mirror of issuer/<id>/der, "+
			"for certificates to name in its place. "+site.IssuerPlaceholder+" stands for the issuer's ID."),
		"acme": field(framework.TypeBool, "Whether to serve ACME at acme/directory. "+
			"It needs base_url, and the response headers Replay-Nonce, Link, Location and Retry-After allowed on the mount."),
		"acme_ttl": field(framework.TypeDurationSecond, "The lifetime of a certificate from ACME, but at most cert_ttl. "+
			"The default is 720h."),
	}
	return []route{{
		pattern:  "config",
		name:     "config",
		synopsis: "The settings of the site.",
		help:     "Write this first. A write changes only the fields that it names.",
		operations: operations{
			logical.ReadOperation:   {summary: "Read the settings.", returns: settings, handle: p.readConfig},
			logical.UpdateOperation: {summary: "Change the settings.", takes: settings, returns: settings, handle: p.writeConfig},
		},
	}}
}

func (p configPaths) readConfig(ctx context.Context, _ *call) (*logical.Response, error) {
	config, err := p.settings.Get(ctx)
	if config == nil {
		return nil, err
	}
	return configResponse(*config), nil
}

func (p configPaths) writeConfig(ctx context.Context, c *call) (*logical.Response, error) {
	config, err := p.settings.Write(ctx, func(config *site.Config) error {
		set(c, "domain", &config.Domain, hostname.Parse)
		set(c, "organization", &config.Organization, verbatim)
		set(c, "site", &config.Site, verbatim)
		set(c, "tenant_network", &config.TenantNetwork, network.ParseDelegable)
		setNumber(c, "tenant_prefix_length", &config.TenantPrefixLength)
		setList(c, "reserved_names", &config.ReservedNames, hostname.ParseLabel)
		setDuration(c, "cert_ttl", &config.CertTTL)
		setDuration(c, "renew_before", &config.RenewBefore)
		set(c, "base_url", &config.BaseURL, site.ParseBaseURL)
		set(c, "crl_url", &config.CRLMirror, site.ParseMirrorURL)
		set(c, "issuer_url", &config.IssuerMirror, site.ParseMirrorURL)
		setBool(c, "acme", &config.ACME)
		setDuration(c, "acme_ttl", &config.ACMETTL)
		return c.err
	})
	if err != nil {
		return nil, err
	}
	response := configResponse(config)
	response.Warnings = config.URLWarnings()
	return response, nil
}

func configResponse(config site.Config) *logical.Response {
	return &logical.Response{Data: map[string]any{
		"domain":               config.Domain.String(),
		"organization":         config.Organization,
		"site":                 config.Site,
		"tenant_network":       prefixText(config.TenantNetwork),
		"tenant_prefix_length": config.TenantPrefixLength,
		"reserved_names":       orEmpty(config.ReservedNames),
		"cert_ttl":             seconds(config.CertTTL),
		"renew_before":         seconds(config.RenewBefore),
		"base_url":             config.BaseURL,
		"crl_url":              config.CRLMirror,
		"issuer_url":           config.IssuerMirror,
		"acme":                 config.ACME,
		"acme_ttl":             seconds(config.ACMETTL),
	}}
}
