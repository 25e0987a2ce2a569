package tenantres

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/booldefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringdefault"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/connection"
	"github.com/tenantzone/tenantzone/terraform-provider/internal/spelled"
)

// Zone is the resource tenantzone_zone.
type Zone struct{ connection.Resource }

var _ resource.ResourceWithImportState = (*Zone)(nil)

type zoneModel struct {
	Tenant      types.String      `tfsdk:"tenant"`
	Name        types.String      `tfsdk:"name"`
	Pools       types.Set         `tfsdk:"pools"`
	Description types.String      `tfsdk:"description"`
	Metadata    map[string]string `tfsdk:"metadata"`
	Force       types.Bool        `tfsdk:"force"`
}

func (m *zoneModel) name() string { return spelled.HostName.Text(m.Name) }

// NewZone returns the resource.
func NewZone() resource.Resource { return &Zone{} }

// Metadata names the resource.
func (*Zone) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_zone"
}

// Schema describes the resource.
func (*Zone) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A further zone of a tenant. Its own zone and its reverse zones come with the tenant.\n\n" +
			"Deleting a zone deletes its records and revokes the certificates that need it. So without `force`, a zone is " +
			"destroyed or replaced only if it has neither. Have record sets and certificates refer to its `name`, " +
			"and they are destroyed first.",
		Attributes: map[string]schema.Attribute{
			"tenant": connection.TenantAttribute(),
			"name": nameAttribute(spelled.HostName,
				"The full name: below the tenant's own zone, or at or below an entry of its `allowed_zones`."),
			"pools": setAttribute(labelRule, "Which of the tenant's pools serve it. "+
				"Default: all, also those that the tenant joins later. A zone that is in all of them is imported so."),
			"description": schema.StringAttribute{
				Optional: true, Computed: true, Default: stringdefault.StaticString(""),
				MarkdownDescription: "What it is for, on one line.",
			},
			"metadata": schema.MapAttribute{
				ElementType: types.StringType, Optional: true, Computed: true,
				Default:             mapdefault.StaticValue(types.MapValueMust(types.StringType, map[string]attr.Value{})),
				Validators:          []validator.Map{mapvalidator.NoNullValues()},
				MarkdownDescription: "Notes, which the engine only keeps.",
			},
			"force": schema.BoolAttribute{
				Optional: true, Computed: true, Default: booldefault.StaticBool(false),
				MarkdownDescription: "Allows destroying it with records or certificates, and taking it out of a pool, which deletes " +
					"its records there. For a destroy, it must have been applied before. Default: `false`.",
			},
		},
	}
}

// Create makes a zone that does not exist yet.
func (r *Zone) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.write(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

// Update changes the zone.
func (r *Zone) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	r.write(ctx, req.Plan, &resp.State, &resp.Diagnostics)
}

// write stores the plan in state, which is null for a new zone.
func (r *Zone) write(ctx context.Context, planned tfsdk.Plan, state *tfsdk.State, diagnostics *diag.Diagnostics) {
	const summary = "Cannot write the zone"
	var plan zoneModel
	diagnostics.Append(planned.Get(ctx, &plan)...)
	if diagnostics.HasError() {
		return
	}
	client, tenant, err := r.Connection.TenantWithWarnings(ctx, plan.Tenant.ValueString(), diagnostics)
	if err == nil && state.Raw.IsNull() {
		err = checkAbsent(ctx, client.Zones(), tenant.Name, plan.name())
	}
	if connection.Failed(diagnostics, summary, err) {
		return
	}
	_, err = client.Zones().Write(ctx, plan.name(), api.ZoneRequest{
		Pools: labelRule.Texts(plan.Pools), Description: new(plan.Description.ValueString()), Metadata: plan.Metadata,
		Force: plan.Force.ValueBool(),
	})
	if connection.Failed(diagnostics, summary, err) {
		return
	}
	plan.Tenant = types.StringValue(tenant.Name)
	diagnostics.Append(state.Set(ctx, &plan)...)
}

// Read reads the zone.
func (r *Zone) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	const summary = "Cannot read the zone"
	var state zoneModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, tenant, err := r.Connection.Tenant(ctx, state.Tenant.ValueString())
	if readFailed(ctx, resp, summary, err) {
		return
	}
	zone, err := client.Zones().Get(ctx, state.name())
	if readFailed(ctx, resp, summary, err) {
		return
	}
	// The engine lists the pools of a zone that follows its tenant, too.
	if len(state.Pools.Elements()) == 0 && slices.Equal(zone.Pools, tenant.Pools) {
		zone.Pools = nil
	}
	state.Tenant, state.Pools = types.StringValue(tenant.Name), labelRule.Set(state.Pools, zone.Pools)
	state.Description, state.Metadata = types.StringValue(zone.Description), zone.Metadata
	state.Force = types.BoolValue(state.Force.ValueBool()) // It is null after an import.
	resp.Diagnostics.Append(resp.State.Set(ctx, &state)...)
}

// Delete deletes the zone, if nothing is lost with it or force is set.
func (r *Zone) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var state zoneModel
	resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	if resp.Diagnostics.HasError() {
		return
	}
	client, tenant, err := r.Connection.Tenant(ctx, state.Tenant.ValueString())
	if err == nil && !state.Force.ValueBool() {
		err = r.checkUnused(ctx, client, tenant, state.name())
	}
	if err == nil {
		err = client.Zones().Delete(ctx, state.name())
	}
	if !connection.IsGone(err) {
		connection.Failed(&resp.Diagnostics, "Cannot delete the zone", err)
	}
}

// ImportState takes [TENANT:]NAME.
func (*Zone) ImportState(ctx context.Context, req resource.ImportStateRequest, resp *resource.ImportStateResponse) {
	importNamed(ctx, spelled.HostName, req.ID, resp)
}
