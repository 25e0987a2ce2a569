// Package recordset is the resource tenantzone_record_set. spelling.go reads names and data as users write them, plan.go
// keeps a new spelling from counting as a change, and set.go reads and changes the zone.
package recordset

import (
	"context"
	"math"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/internal/records"
	"github.com/tenantzone/tenantzone/internal/spelling"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// poolRule takes any case, as the pool of a key and the pools of a zone do.
var poolRule = spelled.Rule(spelling.Label)

type recordSet struct{ connection.Resource }

var (
	_ resource.ResourceWithImportState = (*recordSet)(nil)
	_ resource.ResourceWithModifyPlan  = (*recordSet)(nil)
)

// New returns the resource.
func New() resource.Resource { return &recordSet{} }

type model struct {
	ID      types.String `tfsdk:"id"`
	Tenant  types.String `tfsdk:"tenant"`
	Pool    types.String `tfsdk:"pool"`
	Name    types.String `tfsdk:"name"`
	FQDN    types.String `tfsdk:"fqdn"`
	Type    types.String `tfsdk:"type"`
	Records types.Set    `tfsdk:"records"`
	TTL     types.Int64  `tfsdk:"ttl"`
	PTR     types.Bool   `tfsdk:"ptr"`
}

func (r *recordSet) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_record_set"
}

func (r *recordSet) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	notEmpty := []validator.String{stringvalidator.LengthAtLeast(1)}
	resp.Schema = schema.Schema{
		MarkdownDescription: "All records of one name and type. A set that exists is never overwritten: import it. " +
			"A change of case, order or spelling is no change. The provider signs its updates with a key under a lease, " +
			"which it revokes when the plan or the apply ends, and which never enters the state.",
		Attributes: map[string]schema.Attribute{
			"id":     schema.StringAttribute{Computed: true, MarkdownDescription: "The ID by which the set can be imported."},
			"tenant": connection.TenantAttribute(),
			"pool": schema.StringAttribute{
				Optional: true, Computed: true, Validators: []validator.String{poolRule},
				MarkdownDescription: "The pool whose DNS servers get the set. Default: the tenant's first when the set is made.",
				PlanModifiers: []planmodifier.String{
					stringplanmodifier.UseStateForUnknown(), poolRule, stringplanmodifier.RequiresReplace(),
				},
			},
			"name": schema.StringAttribute{
				Required: true, Validators: notEmpty,
				MarkdownDescription: "A name relative to the tenant's own zone, such as `api`, `*.apps` or `@`, or a full name in any " +
					"of its zones, with or without the final dot. It may be in Unicode. Another name replaces the set.",
			},
			"fqdn": schema.StringAttribute{
				Computed: true, MarkdownDescription: "The full name, in lower-case ASCII and without the final dot.",
			},
			"type": schema.StringAttribute{
				Required: true, Validators: notEmpty,
				MarkdownDescription: "Any type that a zone can hold, such as `A`, `MX` or `TYPE65280`. Another type replaces the set.",
			},
			"records": schema.SetAttribute{
				Required: true, ElementType: types.StringType,
				Validators: []validator.Set{setvalidator.SizeAtLeast(1), setvalidator.NoNullValues()},
				MarkdownDescription: "The data of each record, as in a zone file. The target of a CNAME, DNAME, MX, NS, PTR or SRV " +
					"may be relative to the set's zone, or in a reverse zone to the tenant's own. A TXT record is its plain text, " +
					"of any length. One that begins with a quote is read as in a zone file, which fixes where its strings end.",
			},
			"ttl": schema.Int64Attribute{
				Optional: true, Computed: true, Default: int64default.StaticInt64(records.DefaultTTL),
				Validators:          []validator.Int64{int64validator.Between(0, math.MaxInt32)}, // RFC 2181 §8
				MarkdownDescription: "How many seconds a resolver may keep the set. Default: 300.",
			},
			"ptr": schema.BoolAttribute{
				Optional: true, Computed: true,
				MarkdownDescription: "For A and AAAA: also point each address back at the name, beside any other names that it has. " +
					"Each must lie in one of the tenant's reverse zones. With `auto_ptr` the DNS server does this either way. " +
					"Default: false, and for an imported set whether its addresses point back at it.",
			},
		},
	}
}
