package tenantres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/spelling"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

var (
	// labelRule takes any case. The engine gets lower case.
	labelRule     = spelled.Rule(spelling.Label)
	algorithms    = []string{"hmac-sha256", "hmac-sha384", "hmac-sha512"}
	algorithmRule = spelled.Rule(func(typed string) (string, error) {
		name := strings.ToLower(strings.TrimSuffix(typed, "."))
		if !slices.Contains(algorithms, name) {
			return "", fmt.Errorf("%.80q is not supported: use one of %s", typed, strings.Join(algorithms, ", "))
		}
		return name, nil
	})
)

type keyModel struct {
	Tenant             types.String `tfsdk:"tenant"`
	Name               types.String `tfsdk:"name"`
	Names              types.Set    `tfsdk:"names"`
	Types              types.Set    `tfsdk:"types"`
	Pool               types.String `tfsdk:"pool"`
	Algorithm          types.String `tfsdk:"algorithm"`
	Transfer           types.Bool   `tfsdk:"transfer"`
	ExpireRecordsAfter types.String `tfsdk:"expire_records_after"`
	Rotation           types.String `tfsdk:"rotation"`
	RotationOverlap    types.String `tfsdk:"rotation_overlap"`
	KeyName            types.String `tfsdk:"key_name"`
	Server             types.String `tfsdk:"server"`
	Secret             types.String `tfsdk:"secret"`
	KeyFile            types.String `tfsdk:"key_file"`
	APIKey             types.String `tfsdk:"api_key"`
}

// Schema describes the resource.
func (*Key) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	kept := []planmodifier.String{stringplanmodifier.UseStateForUnknown()}
	text := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, PlanModifiers: kept, MarkdownDescription: description}
	}
	secret := func(description string) schema.Attribute {
		return schema.StringAttribute{Computed: true, Sensitive: true, PlanModifiers: kept, MarkdownDescription: description}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "A lasting TSIG key of a tenant, for a client such as a DHCP server or external-dns. " +
			"**Its secret is in the state.** The provider needs no key for itself, and `tenantzone_creds` gives one that is never " +
			"stored. Destroying a key leaves the records that it added.",
		Attributes: map[string]schema.Attribute{
			"tenant": connection.TenantAttribute(),
			"name":   nameAttribute(labelRule, "One DNS label. Onboarding makes the key `default`, which can be imported."),
			"names": setAttribute(spelled.Pattern, "The names that it may change, such as `www`, `*.apps`, `**.k8s` or `@`. "+
				"One that ends in a dot is absolute. Default: all."),
			"types": setAttribute(spelled.RecordType, "The record types that it may change. Default: all."),
			"pool": schema.StringAttribute{
				Optional: true, Computed: true, Validators: []validator.String{labelRule},
				PlanModifiers:       []planmodifier.String{stringplanmodifier.UseStateForUnknown(), labelRule},
				MarkdownDescription: "The one pool whose servers accept it. If this is left out, a new key gets the tenant's first.",
			},
			"algorithm": textAttribute(algorithmRule, algorithms[0], "`hmac-sha256` (the default), `hmac-sha384` or `hmac-sha512`."),
			"transfer": schema.BoolAttribute{
				Optional: true, Computed: true,
				MarkdownDescription: "Whether it may transfer the tenant's zones. Default: only if it has no `names` and no `types`.",
			},
			"expire_records_after": textAttribute(spelled.Duration, "0",
				"How long a record that it adds lasts unless it is added again, such as `24h`. Default: `0`, for good."),
			"rotation": schema.StringAttribute{
				Optional: true, Computed: true,
				MarkdownDescription: "Any text, such as a date. Setting or changing it gives an existing key a new secret, " +
					"also after an import. Taking it out does not.",
			},
			"rotation_overlap": schema.StringAttribute{
				Optional: true, WriteOnly: true, Validators: []validator.String{spelled.Duration},
				MarkdownDescription: "How long the old secret still works after a rotation. Default: `24h`. During an overlap, " +
					"another rotation is refused unless this is `0`, which ends every earlier secret at once. " +
					"It is not stored, and needs OpenTofu or Terraform 1.11.",
			},
			"key_name": text("The key's name in TSIG, with its final dot."),
			"server":   text("Where to send updates, as host:port."),
			"secret":   secret("The secret, in base64."),
			"key_file": secret("The key in BIND's format, for `nsupdate -k`."),
			"api_key":  secret("The `X-API-Key` for the DNS server's HTTP API."),
		},
	}
}

func (m *keyModel) name() string { return labelRule.Text(m.Name) }

func (m *keyModel) request() api.KeyRequest {
	request := api.KeyRequest{
		Names:              spelled.Pattern.Texts(m.Names),
		Types:              spelled.RecordType.Texts(m.Types),
		Algorithm:          new(algorithmRule.Text(m.Algorithm)),
		Transfer:           new(m.Transfer.ValueBool()),
		ExpireRecordsAfter: new(api.Seconds(spelled.Duration.Number(m.ExpireRecordsAfter))),
	}
	if pool := labelRule.Text(m.Pool); pool != "" {
		request.Pool = &pool
	}
	return request
}

func (m *keyModel) fill(tenant string, key api.Key) {
	m.Tenant = types.StringValue(tenant)
	m.Names = spelled.Pattern.Set(m.Names, key.Names)
	m.Types = spelled.RecordType.Set(m.Types, key.Types)
	m.Pool = labelRule.String(m.Pool, key.Pool)
	m.Algorithm = algorithmRule.String(m.Algorithm, key.Algorithm)
	m.Transfer = types.BoolValue(key.Transfer)
	m.ExpireRecordsAfter = spelled.Duration.String(m.ExpireRecordsAfter, strconv.FormatInt(int64(key.ExpireRecordsAfter), 10))
	m.KeyName, m.Server = types.StringValue(key.KeyName), types.StringValue(key.Server)
	m.Secret, m.KeyFile, m.APIKey = types.StringValue(key.Secret), types.StringValue(key.KeyFile), types.StringValue(key.APIKey)
}
