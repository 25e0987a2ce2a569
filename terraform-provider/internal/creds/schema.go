package creds

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

type creds struct{ connection.Ephemeral }

var (
	_ ephemeral.EphemeralResourceWithRenew = (*creds)(nil)
	_ ephemeral.EphemeralResourceWithClose = (*creds)(nil)
)

// New returns the ephemeral resource.
func New() ephemeral.EphemeralResource { return &creds{} }

type model struct {
	Tenant types.String `tfsdk:"tenant"`
	Pool   types.String `tfsdk:"pool"`
	Role   types.String `tfsdk:"role"`
	TTL    types.String `tfsdk:"ttl"`
	Names  types.Set    `tfsdk:"names"`
	Types  types.Set    `tfsdk:"types"`

	KeyName   types.String `tfsdk:"key_name"`
	Algorithm types.String `tfsdk:"algorithm"`
	Secret    types.String `tfsdk:"secret"`
	KeyFile   types.String `tfsdk:"key_file"`
	APIKey    types.String `tfsdk:"api_key"`
	Server    types.String `tfsdk:"server"`
	Host      types.String `tfsdk:"host"`
	Port      types.Int64  `tfsdk:"port"`
	Zones     types.List   `tfsdk:"zones"`
}

func (c *creds) Metadata(_ context.Context, req ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_creds"
}

func (c *creds) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	argument := func(description string) schema.Attribute {
		return schema.StringAttribute{Optional: true, MarkdownDescription: description}
	}
	// The engine takes an empty list for no limit, which one that came out empty by mistake must not give.
	limit := func(description string) schema.Attribute {
		return schema.SetAttribute{
			Optional: true, ElementType: types.StringType, MarkdownDescription: description,
			Validators: []validator.Set{setvalidator.SizeAtLeast(1), setvalidator.NoNullValues()},
		}
	}
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, MarkdownDescription: description}
	}
	secret := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, Sensitive: true, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A TSIG key for another provider or a provisioner. It is renewed while the plan or the apply uses it, " +
			"is then revoked, and enters neither the state nor a saved plan. `tenantzone_record_set` does not need it. " +
			"It takes OpenTofu 1.11 or Terraform 1.10.",
		Attributes: map[string]schema.Attribute{
			"tenant": argument("The tenant to act for. Default: the login's own."),
			"pool":   argument("The pool whose DNS servers accept the key. Default: the tenant's first."),
			"role":   argument("The role that a workload with several acts in. Default: the provider's `role`."),
			"ttl": schema.StringAttribute{
				Optional: true, Validators: []validator.String{spelled.Duration},
				MarkdownDescription: "How long the key outlives a run that is killed. Default: `10m`.",
			},
			"names": limit("Patterns of the names that the key may change. Default: all that the login may."),
			"types": limit("The record types that the key may change. Default: all that the login may."),

			"key_name":  text("The key's name, with its final dot."),
			"algorithm": text("The key's algorithm, such as `hmac-sha256`."),
			"secret":    secret("The key's secret, in base64."),
			"key_file":  secret("The key in BIND's format, for `nsupdate -k`."),
			"api_key":   secret("The key as the `X-API-Key` of the DNS server's HTTP API."),
			"server":    text("Where to send updates, as `host:port`."),
			"host":      text("The host in `server`."),
			"port":      schema.Int64Attribute{Computed: true, MarkdownDescription: "The port in `server`."},
			"zones":     schema.ListAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "The key's zones."},
		},
	}
}
