package certificate

import (
	"cmp"
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/pemtext"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
)

// Chain is the data source tenantzone_ca_chain.
type Chain struct{ connection.DataSource }

type chainModel struct {
	Usage        types.String `tfsdk:"usage"`
	PEM          types.String `tfsdk:"pem"`
	Certificates types.List   `tfsdk:"certificates"`
}

// NewChain returns the data source.
func NewChain() datasource.DataSource { return &Chain{} }

// Metadata names the data source.
func (*Chain) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_ca_chain"
}

// Schema describes the data source.
func (*Chain) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "The CA that signs now and those above it, without the root. After a change of CA, a certificate " +
			"that the earlier one signed still needs its own `ca_chain`.",
		Attributes: map[string]schema.Attribute{
			"usage": schema.StringAttribute{
				Optional: true, Computed: true, Validators: []validator.String{usages},
				MarkdownDescription: "Whose CA: `server` (the default) or `client`.",
			},
			"pem": schema.StringAttribute{Computed: true, MarkdownDescription: "The whole chain, as one PEM file."},
			"certificates": schema.ListAttribute{
				ElementType: types.StringType, Computed: true,
				MarkdownDescription: "Each certificate in PEM, from the CA that signs upward.",
			},
		},
	}
}

// Read fetches the chain.
func (d *Chain) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var config chainModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	usage := cmp.Or(config.Usage.ValueString(), string(api.UsageServer))
	blocks, err := d.fetch(ctx, api.Usage(usage))
	if connection.Failed(&resp.Diagnostics, "Cannot read the CA chain", err) {
		return
	}
	state := chainModel{Usage: types.StringValue(usage), PEM: types.StringValue(pemFile(blocks...)), Certificates: listOf(blocks)}
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
}

func (d *Chain) fetch(ctx context.Context, usage api.Usage) ([]string, error) {
	client, err := d.Connection.Client()
	if err != nil {
		return nil, err
	}
	text, err := client.CA().For(usage).Chain(ctx)
	if err != nil {
		return nil, err
	}
	certs, err := pemtext.Certificates(text)
	var blocks []string
	for _, cert := range certs {
		blocks = append(blocks, pemtext.Encode("CERTIFICATE", cert.Raw))
	}
	return blocks, err
}
