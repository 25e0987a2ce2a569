// Package tenantdata is the data source tenantzone_tenant.
package tenantdata

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

type dataSource struct{ connection.DataSource }

// New returns the data source.
func New() datasource.DataSource { return &dataSource{} }

type model struct {
	Name             string            `tfsdk:"name"`
	Zone             string            `tfsdk:"zone"`
	Subnet           string            `tfsdk:"subnet"`
	Networks         []string          `tfsdk:"networks"`
	ReverseZones     []string          `tfsdk:"reverse_zones"`
	FurtherZones     []string          `tfsdk:"further_zones"`
	AllowedZones     []string          `tfsdk:"allowed_zones"`
	Pools            []string          `tfsdk:"pools"`
	Roles            []string          `tfsdk:"roles"`
	AutoPTR          bool              `tfsdk:"auto_ptr"`
	Suspended        bool              `tfsdk:"suspended"`
	AllowSubdomains  bool              `tfsdk:"allow_subdomains"`
	AllowWildcards   bool              `tfsdk:"allow_wildcards"`
	AllowApex        bool              `tfsdk:"allow_apex"`
	AllowIPSANs      bool              `tfsdk:"allow_ip_sans"`
	AllowClientCerts bool              `tfsdk:"allow_client_certs"`
	Metadata         map[string]string `tfsdk:"metadata"`
}

func (d *dataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_tenant"
}

func (d *dataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: description}
	}
	list := func(description string) schema.Attribute {
		return schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: description}
	}
	flag := func(description string) schema.Attribute {
		return schema.BoolAttribute{Computed: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A tenant's zones and networks, and what its certificates may hold.",
		Attributes: map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Optional: true, Computed: true,
				MarkdownDescription: "The tenant's name. Default: the login's own tenant. The operator must give it.",
			},
			"zone":               text("The tenant's own zone, in which relative names lie."),
			"subnet":             text("The prefix that the tenant's index stands for, as `cidrhost` takes it. Empty without an index."),
			"networks":           list("The tenant's further prefixes."),
			"reverse_zones":      list("The zones that hold the PTRs of its addresses."),
			"further_zones":      list("The zones that it has made besides its own."),
			"allowed_zones":      list("The names outside the site's domain at or below which it may make further zones."),
			"pools":              list("The pools of DNS servers that serve it."),
			"roles":              list("The login's own roles in the tenant. Empty unless the login is a workload."),
			"auto_ptr":           flag("Whether the DNS server makes a PTR for each address record."),
			"suspended":          flag("Whether the operator has stopped its keys and its signing."),
			"allow_subdomains":   flag("Whether its certificates may hold names more than one label below a zone."),
			"allow_wildcards":    flag("Whether its certificates may hold wildcards."),
			"allow_apex":         flag("Whether its certificates may hold the name of a zone itself."),
			"allow_ip_sans":      flag("Whether its certificates may hold its addresses."),
			"allow_client_certs": flag("Whether it may have client certificates."),
			"metadata": schema.MapAttribute{
				Computed: true, ElementType: types.StringType, MarkdownDescription: "The operator's notes. A workload sees none.",
			},
		},
	}
}

func (d *dataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var name types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("name"), &name)...)
	_, tenant, err := d.Connection.Tenant(ctx, name.ValueString())
	if connection.Failed(&resp.Diagnostics, "Cannot read the tenant", err) {
		return
	}
	metadata := map[string]string{}
	maps.Copy(metadata, tenant.Metadata)
	resp.Diagnostics.Append(resp.State.Set(ctx, model{
		Name:             cmp.Or(name.ValueString(), tenant.Name),
		Zone:             tenant.Zone,
		Subnet:           tenant.Subnet,
		Networks:         notNull(tenant.Networks),
		ReverseZones:     notNull(tenant.ReverseZones),
		FurtherZones:     notNull(tenant.FurtherZones),
		AllowedZones:     notNull(tenant.AllowedZones),
		Pools:            notNull(tenant.Pools),
		Roles:            notNull(slices.Sorted(maps.Keys(tenant.Roles))),
		AutoPTR:          tenant.AutoPTR,
		Suspended:        tenant.Suspended,
		AllowSubdomains:  tenant.AllowSubdomains,
		AllowWildcards:   tenant.AllowWildcards,
		AllowApex:        tenant.AllowApex,
		AllowIPSANs:      tenant.AllowIPSANs,
		AllowClientCerts: tenant.AllowClientCerts,
		Metadata:         metadata,
	})...)
}

// notNull makes an empty list of nil, since length and for_each refuse a null.
func notNull(list []string) []string { return append([]string{}, list...) }
