package operator

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// NewPool returns tenantzone_pool.
func NewPool() resource.Resource {
	return &object[pool, *pool]{kind: kind{
		noun: "pool", schema: poolSchema(), parseID: parseName, volatile: []string{"update_server", "primary", "hostmaster"},
	}}
}

func poolSchema() schema.Schema {
	return schema.Schema{
		MarkdownDescription: "A set of DNS servers, and the SOA and NS records of its zones. For the operator. " +
			"It cannot be destroyed while it has tenants, peers, site zones or DNSSEC keys. " +
			"Times are seconds, or text such as `90m`, `12h` and `14d`.",
		Attributes: map[string]schema.Attribute{
			"name":        nameAttribute(spelled.Label, "One DNS label in lower case. Tenants go to `default` unless they name others."),
			"nameservers": listAttribute(spelled.HostName, "The host names in the NS set of every zone."),
			"addresses":   listAttribute(spelled.Address, "Where resolvers send queries, each as `ip` or `ip:port`."),
			"update_server": textAttribute(spelled.Endpoint, "Where tenants send updates, and peers fetch zones: "+
				"an address or a host name, with or without a port. Default: the first of `addresses`."),
			"primary": textAttribute(spelled.HostName, "The primary server in the SOA. Default: the first of `nameservers`."),
			"hostmaster": textAttribute(spelled.Mailbox,
				"The contact in the SOA, as an e-mail address or in SOA form. Default: `hostmaster` at the site's domain."),
			"ttl":          amountAttribute(spelled.Duration, "1h", "The TTL of the SOA and NS records."),
			"negative_ttl": amountAttribute(spelled.Duration, "10s", "How long resolvers remember that a name is missing."),
			"refresh":      amountAttribute(spelled.Duration, "1h", "The SOA's refresh time."),
			"retry":        amountAttribute(spelled.Duration, "10m", "The SOA's retry time."),
			"expire":       amountAttribute(spelled.Duration, "14d", "The SOA's expire time, at least `refresh` plus `retry`."),
			"match_clients": setAttribute(spelled.Prefix,
				"The prefixes whose unsigned queries this pool answers, on a server that has several pools. Default: anyone."),
			"attributes": pairsAttribute("What a tenant's `pool_attributes` are matched against."),
			"site_zones": setAttribute(spelled.HostName, "The parent zones that the pool serves itself, with the tenants' delegations."),
			"dnssec": flagAttribute("Whether to sign the pool's zones. " +
				"After `false` they stay signed until the pool's `dnssec/retire` is written."),
			"force":        flagAttribute("Allows a change that takes a site zone away, with its records. Take it out again afterwards."),
			"catalog_zone": computedText("The catalog zone (RFC 9432) that lists the pool's zones for its peers."),
		},
	}
}

type pool struct {
	Name         types.String `tfsdk:"name"`
	Nameservers  types.List   `tfsdk:"nameservers"`
	Addresses    types.List   `tfsdk:"addresses"`
	UpdateServer types.String `tfsdk:"update_server"`
	Primary      types.String `tfsdk:"primary"`
	Hostmaster   types.String `tfsdk:"hostmaster"`
	TTL          types.String `tfsdk:"ttl"`
	NegativeTTL  types.String `tfsdk:"negative_ttl"`
	Refresh      types.String `tfsdk:"refresh"`
	Retry        types.String `tfsdk:"retry"`
	Expire       types.String `tfsdk:"expire"`
	MatchClients types.Set    `tfsdk:"match_clients"`
	Attributes   types.Map    `tfsdk:"attributes"`
	SiteZones    types.Set    `tfsdk:"site_zones"`
	DNSSEC       types.Bool   `tfsdk:"dnssec"`
	Force        types.Bool   `tfsdk:"force"`
	CatalogZone  types.String `tfsdk:"catalog_zone"`
}

func (p *pool) ID() string { return p.Name.ValueString() }

// Derive notices that a field which the configuration leaves out is not at its default. The engine's answer does not say
// whether it was set.
func (p *pool) Derive(ctx context.Context, client *api.Client, config, state pool) error {
	site, err := client.Site(ctx)
	if err != nil {
		return err
	}
	if config.UpdateServer.IsNull() && spelled.Endpoint.Text(state.UpdateServer) != spelled.Address.Texts(state.Addresses)[0] {
		p.UpdateServer = types.StringUnknown()
	}
	if config.Primary.IsNull() && spelled.HostName.Text(state.Primary) != spelled.HostName.Texts(state.Nameservers)[0] {
		p.Primary = types.StringUnknown()
	}
	if config.Hostmaster.IsNull() && spelled.Mailbox.Text(state.Hostmaster) != "hostmaster@"+site.Domain {
		p.Hostmaster = types.StringUnknown()
	}
	return nil
}

func (p *pool) Read(ctx context.Context, client *api.Client) error {
	return p.take(client.Pools().Get(ctx, p.ID()))
}

func (p *pool) Write(ctx context.Context, client *api.Client, _ pool, _ *pool) error {
	seconds := func(value types.String) *api.Seconds { return new(api.Seconds(spelled.Duration.Number(value))) }
	return p.take(client.Pools().Write(ctx, p.ID(), api.PoolRequest{
		Nameservers: spelled.HostName.Texts(p.Nameservers),
		Addresses:   spelled.Address.Texts(p.Addresses),
		// An unknown value is sent as empty text, which gives the default.
		UpdateServer: new(spelled.Endpoint.Text(p.UpdateServer)),
		Primary:      new(spelled.HostName.Text(p.Primary)),
		Hostmaster:   new(spelled.Mailbox.Text(p.Hostmaster)),
		TTL:          seconds(p.TTL),
		NegativeTTL:  seconds(p.NegativeTTL),
		Refresh:      seconds(p.Refresh),
		Retry:        seconds(p.Retry),
		Expire:       seconds(p.Expire),
		MatchClients: spelled.Prefix.Texts(p.MatchClients),
		Attributes:   pairsOf(p.Attributes),
		SiteZones:    spelled.HostName.Texts(p.SiteZones),
		DNSSEC:       p.DNSSEC.ValueBoolPointer(),
		Force:        p.Force.ValueBool(),
	}))
}

func (p *pool) Delete(ctx context.Context, client *api.Client) error {
	return client.Pools().Delete(ctx, p.ID())
}

// take takes the results of a read or a write.
func (p *pool) take(live api.Pool, err error) error {
	if err != nil {
		return err
	}
	*p = pool{
		Name:         p.Name,
		Nameservers:  spelled.HostName.List(p.Nameservers, live.Nameservers),
		Addresses:    spelled.Address.List(p.Addresses, live.Addresses),
		UpdateServer: spelled.Endpoint.String(p.UpdateServer, live.UpdateServer),
		Primary:      spelled.HostName.String(p.Primary, live.Primary),
		Hostmaster:   spelled.Mailbox.String(p.Hostmaster, live.Hostmaster),
		TTL:          amountValue(spelled.Duration, p.TTL, int64(live.TTL)),
		NegativeTTL:  amountValue(spelled.Duration, p.NegativeTTL, int64(live.NegativeTTL)),
		Refresh:      amountValue(spelled.Duration, p.Refresh, int64(live.Refresh)),
		Retry:        amountValue(spelled.Duration, p.Retry, int64(live.Retry)),
		Expire:       amountValue(spelled.Duration, p.Expire, int64(live.Expire)),
		MatchClients: spelled.Prefix.Set(p.MatchClients, live.MatchClients),
		Attributes:   pairsValue(live.Attributes),
		SiteZones:    spelled.HostName.Set(p.SiteZones, live.SiteZones),
		DNSSEC:       types.BoolValue(live.DNSSEC),
		Force:        orFalse(p.Force),
		CatalogZone:  types.StringValue(live.CatalogZone),
	}
	return nil
}
